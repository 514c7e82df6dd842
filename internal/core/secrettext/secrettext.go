// Package secrettext reads a secret's content from arguments and files, and writes it
// as text, in the same way for the CLI and for the hook tools.
//
// No error quotes a value, nor a key that is not valid, since that may be a value that lacks its key.
package secrettext

import (
	"encoding/base64"
	"encoding/json"
	stderrors "errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Base64Suffix ends a key whose value is in base64.
const Base64Suffix = "#base64"

const fileSuffix = "#file"

// ReadFile returns a file's content. It need read no more than a byte past yamlfile.MaxSize.
type ReadFile func(path string) ([]byte, error)

// Parse reads KEY[#base64|#file]=VALUE arguments, over the keys of the YAML or JSON
// file at path, unless that is "". It returns nil if it is given neither.
func Parse(args []string, path string, read ReadFile) (domain.SecretContent, error) {
	if len(args) == 0 && path == "" {
		return nil, nil
	}
	content := domain.SecretContent{}
	if path != "" {
		data, err := read(path)
		if err != nil {
			return nil, err
		}
		if path == "-" {
			path = "standard input"
		}
		if content, err = parseFile(path, data); err != nil {
			return nil, err
		}
	}
	given := domain.SecretContent{}
	for i, arg := range args {
		if err := addArgument(given, arg, read); err != nil {
			return nil, fmt.Errorf("KEY=VALUE number %d: %w", i+1, err)
		}
		if given.Size() > domain.MaxSecretSize {
			break
		}
	}
	maps.Copy(content, given)
	return content, content.Check()
}

func addArgument(content domain.SecretContent, arg string, read ReadFile) error {
	key, value, isPair := strings.Cut(arg, "=")
	if !isPair {
		return stderrors.New(`it has no "="`)
	}
	key, inFile := strings.CutSuffix(key, fileSuffix)
	if inFile {
		data, err := read(value)
		if failure, ofPath := stderrors.AsType[*fs.PathError](err); ofPath {
			return fmt.Errorf("cannot read %s: %w", failure.Path, failure.Err)
		} else if err != nil {
			return err
		}
		if len(data) > domain.MaxSecretSize {
			return fmt.Errorf("%s is larger than %d bytes, which is the limit for a secret", value, domain.MaxSecretSize)
		}
		value = string(data)
	}
	return add(content, key, value)
}

func add(content domain.SecretContent, key, value string) error {
	key, encoded := strings.CutSuffix(key, Base64Suffix)
	if err := domain.CheckSecretKey(key); err != nil {
		return err
	}
	if _, repeated := content[key]; repeated {
		return fmt.Errorf("key %q is given twice", key)
	}
	content[key] = []byte(value)
	if encoded {
		var err error
		// YAML folds the lines of a long value into spaces.
		if content[key], err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(value), "")); err != nil {
			return stderrors.New("the value is not base64")
		}
	}
	return nil
}

func parseFile(name string, data []byte) (domain.SecretContent, error) {
	// JSON is not quite YAML: Python writes a rare character as two escapes, which YAML refuses.
	var values map[string]*string
	document, err := yamlfile.Parse(name, data)
	if err != nil && strings.Contains(strings.ToLower(string(data)), `\ud`) && len(data) <= yamlfile.MaxSize && utf8.Valid(data) && json.Unmarshal(data, &values) == nil {
		if data, err = json.Marshal(values); err == nil {
			document, err = yamlfile.Parse(name, data)
		}
	}
	if err != nil {
		return nil, err
	}
	entries, err := document.Map()
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf(`%s has no keys; write a line such as "password: VALUE"`, name)
	}
	content := domain.SecretContent{}
	for _, entry := range entries {
		value, err := entry.Value.Text()
		if err != nil || entry.Value.IsNull() {
			return nil, entry.Errorf(`the value must be text; put it in quotes, and write "" for an empty one`)
		}
		if strings.HasSuffix(entry.Key, fileSuffix) {
			return nil, entry.Errorf("%s works only in an argument, as in cert%[1]s=cert.pem", fileSuffix)
		}
		if err := add(content, entry.Key, value); err != nil {
			return nil, entry.Errorf("%v", err)
		}
	}
	return content, nil
}

// Show returns content as text that Parse reads back. A value that is not UTF-8 is in base64, and its key says so.
func Show(content domain.SecretContent) map[string]string {
	shown := make(map[string]string, len(content))
	for key, value := range content {
		if utf8.Valid(value) {
			shown[key] = string(value)
		} else {
			shown[key+Base64Suffix] = base64.StdEncoding.EncodeToString(value)
		}
	}
	return shown
}
