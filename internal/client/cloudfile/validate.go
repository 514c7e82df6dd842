package cloudfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster-ha/muster/plugins"
)

// emptyAuthType is how Juju spells a credential that holds nothing.
const emptyAuthType = "empty"

// Validate checks a credential against the schemas that a provider declares.
// The zero credential stands for none.
func Validate(credential plugins.Credential, schemas []plugins.CredentialSchema) error {
	_, err := schemaOf(credential, schemas)
	return err
}

// Inline validates a credential, and returns a copy in which each File
// attribute that names a file holds the file's content instead. A value that
// is PEM or has several lines is content already.
func Inline(credential plugins.Credential, schemas []plugins.CredentialSchema) (plugins.Credential, error) {
	schema, err := schemaOf(credential, schemas)
	if err != nil {
		return plugins.Credential{}, err
	}
	credential.Attributes = maps.Clone(credential.Attributes)
	for _, attribute := range schema.Attributes {
		value := credential.Attributes[attribute.Name]
		if !attribute.File || value == "" || strings.Contains(value, "\n") || strings.HasPrefix(value, "-----BEGIN ") {
			continue
		}
		content, err := readAttribute(value)
		// What was taken for a path may be the secret itself.
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if err != nil {
			return plugins.Credential{}, fmt.Errorf("cannot read the file that %s names: %w", attribute.Name, err)
		}
		credential.Attributes[attribute.Name] = content
	}
	return credential, nil
}

func schemaOf(credential plugins.Credential, schemas []plugins.CredentialSchema) (plugins.CredentialSchema, error) {
	if len(schemas) == 0 {
		schemas = []plugins.CredentialSchema{{AuthType: emptyAuthType}}
	}
	var authTypes []string
	for _, schema := range schemas {
		if schema.AuthType == credential.AuthType || credential.AuthType == "" && schema.AuthType == emptyAuthType {
			return schema, checkAttributes(credential, schema)
		}
		authTypes = append(authTypes, schema.AuthType)
	}
	if credential.AuthType == "" {
		return plugins.CredentialSchema{}, fmt.Errorf("the cloud needs a credential of auth-type %s; add one with add-credential", strings.Join(authTypes, " or "))
	}
	return plugins.CredentialSchema{}, fmt.Errorf("the cloud does not accept auth-type %q%s", credential.AuthType, alternatives(credential.AuthType, authTypes))
}

func checkAttributes(credential plugins.Credential, schema plugins.CredentialSchema) error {
	var names []string
	for _, attribute := range schema.Attributes {
		names = append(names, attribute.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(credential.Attributes)) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("auth-type %s has no attribute %q%s", schema.AuthType, name, alternatives(name, names))
		}
	}
	for _, attribute := range schema.Attributes {
		if !attribute.Optional && credential.Attributes[attribute.Name] == "" {
			return fmt.Errorf("auth-type %s needs a value for %s", schema.AuthType, attribute.Name)
		}
	}
	return nil
}

func readAttribute(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(home, rest)
	}
	file, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	const maxSize = 1 << 20
	content, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	switch {
	case err != nil:
		return "", err
	case len(content) == 0:
		return "", errors.New("it is empty")
	case len(content) > maxSize:
		return "", errors.New("it is larger than 1 MiB")
	case !utf8.Valid(content):
		return "", errors.New("it is not text")
	}
	return string(content), nil
}
