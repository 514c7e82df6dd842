// Package configinput reads the config that people give to commands, so that
// one file means the same to all of them.
package configinput

import (
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/config"
)

// maxKeys is far more than any scope has.
const maxKeys = 1000

// Input is config values, and where they were written. The zero value is empty.
type Input struct {
	Values config.Values
	// places holds "file:line" for the keys that came from files.
	places map[string]string
}

// FromArgs reads arguments that are each key=value or a YAML file. A later one
// overrides an earlier, but as in Juju any key=value overrides every file.
func FromArgs(args []string) (Input, error) {
	input, pairs := Input{Values: config.Values{}}, config.Values{}
	for _, arg := range args {
		if key, value, isPair := CutPair(arg); isPair {
			pairs[key] = value
			continue
		}
		file, err := yamlfile.Read(arg)
		if errors.Is(err, fs.ErrNotExist) {
			return Input{}, errors.Errorf("%q is neither key=value nor a file", arg)
		} else if err != nil {
			return Input{}, err
		}
		if err := input.AddFile(file); err != nil {
			return Input{}, err
		}
	}
	if err := pairs.TranslateSeries(); err != nil {
		return Input{}, err
	}
	return input.With(pairs), nil
}

// CutPair splits key=value. A path is no pair, even if it holds "=".
func CutPair(arg string) (key, value string, isPair bool) {
	key, value, isPair = strings.Cut(arg, "=")
	return key, value, isPair && !strings.Contains(key, "/")
}

// AddFile adds a file's values, which override the input's. It reads "key: value", and also what
// model-config and model-defaults write as YAML or JSON.
func (in *Input) AddFile(root yamlfile.Node) error {
	entries, err := root.Map()
	if err != nil {
		return err
	}
	if len(entries) > maxKeys {
		return root.Errorf("this has %d keys, which is too many for a config file", len(entries))
	}
	file := Input{Values: config.Values{}, places: map[string]string{}}
	for _, entry := range entries {
		if file.Values[entry.Key], err = valueOf(entry); err != nil {
			return err
		}
		file.places[entry.Key] = entry.Place()
	}
	if err := file.Values.TranslateSeries(); err != nil {
		return file.Locate(err)
	}
	*in = in.With(file.Values)
	maps.Copy(in.places, file.places)
	return nil
}

func valueOf(entry yamlfile.Entry) (string, error) {
	fields, err := entry.Value.Fields("value", "source", "Value", "Source", "default", "controller", "regions")
	if err != nil || len(fields) == 0 {
		return config.ValueText(entry, entry.Value)
	}
	if !fields["regions"].IsNull() {
		return "", entry.Errorf("%.64s has values by region, and a controller has only one; keep its value, under \"controller\"", entry.Key)
	}
	names := []string{"value", "Value", "controller", "default"}
	first := slices.IndexFunc(names, func(name string) bool { _, found := fields[name]; return found })
	if first < 0 {
		return "", entry.Errorf("%.64s has no value", entry.Key)
	}
	return config.ValueText(entry, fields[names[first]])
}

// With returns a copy of the input, in which values from the command line override its own.
func (in Input) With(pairs config.Values) Input {
	out := Input{Values: config.Values{}, places: map[string]string{}}
	maps.Copy(out.Values, in.Values)
	maps.Copy(out.places, in.places)
	for key, value := range pairs {
		out.Values[key] = value
		delete(out.places, key)
	}
	return out
}

var word = regexp.MustCompile(`[\w.-]+`)

// Locate adds to an error the file and line of the first key that it names.
// Keys are judged by the controller or its plugin, which know nothing of files.
func (in Input) Locate(err error) error {
	if err == nil {
		return nil
	}
	for _, key := range word.FindAllString(err.Error(), -1) {
		if place, fromFile := in.places[key]; fromFile {
			return fmt.Errorf("%w (%s is set at %s)", err, key, place)
		}
		if _, given := in.Values[key]; given {
			break
		}
	}
	return err
}
