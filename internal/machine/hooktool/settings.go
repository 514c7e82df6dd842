package hooktool

import (
	"encoding/json"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/yamlfile"
)

// This file has what the tools that keep keys and values share. No error quotes a value, which may be a secret.

// parseSettings reads KEY=VALUE arguments. As in Juju, space around either part is dropped.
func parseSettings(args []string) (map[string]string, error) {
	settings := map[string]string{}
	for i, arg := range args {
		key, value, found := strings.Cut(arg, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return nil, usagef(`expected "key=value" as argument %d`, i+1)
		}
		if _, repeated := settings[key]; repeated {
			return nil, usagef("key %q specified more than once", key)
		}
		settings[key] = strings.TrimSpace(value)
	}
	return settings, checkText(settings)
}

// readSettings reads a file of YAML or JSON.
func readSettings(files Files, path string) (map[string]string, error) {
	data, err := files.Read(path)
	if err != nil {
		return nil, err
	}
	// JSON is not quite YAML: Python writes a rare character as two escapes, which YAML refuses.
	var settings map[string]string
	if !utf8.Valid(data) || json.Unmarshal(data, &settings) != nil {
		if path == "-" {
			path = "standard input"
		}
		document, err := yamlfile.ParseLastKeyWins(path, data)
		if err != nil {
			return nil, err
		}
		if settings, err = document.Flat(); err != nil {
			return nil, err
		}
	}
	return settings, checkText(settings)
}

// checkText refuses what would not come back from the controllers as it was given.
func checkText(settings map[string]string) error {
	for key, value := range settings {
		if key == "" {
			return errors.New("a key is empty")
		}
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return errors.Errorf("key %q or its value is not UTF-8 text; encode it first, with base64 for example", key)
		}
	}
	return nil
}

// checkSize refuses settings whose keys and values together exceed a limit.
func checkSize(what string, settings map[string]string, limit int) error {
	size := 0
	for key, value := range settings {
		size += len(key) + len(value)
	}
	if size > limit {
		return errors.Errorf("%s would take %d bytes, and the limit is %d MiB; nothing was changed", what, size, limit>>20)
	}
	return nil
}

// difference returns the changes that turn one map into another, or nil if there are none.
func difference(before, after map[string]string) map[string]*string {
	changes := map[string]*string{}
	for key := range before {
		if _, kept := after[key]; !kept {
			changes[key] = nil
		}
	}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			changes[key] = &value
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return changes
}

// copyOf is maps.Clone, except that it never returns nil, which JSON prints as null.
func copyOf(settings map[string]string) map[string]string {
	copied := make(map[string]string, len(settings))
	maps.Copy(copied, settings)
	return copied
}

// wantsAll reports whether a key argument asks for every key.
func wantsAll(key string) bool { return key == "" || key == "-" }

// Clip repairs text that is not UTF-8, and cuts it to a number of bytes, between characters.
func Clip(text string, limit int) string {
	text = strings.ToValidUTF8(text, string(utf8.RuneError))
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
