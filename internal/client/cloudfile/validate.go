package cloudfile

import (
	stderrors "errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/clouddef"
	"github.com/muster-ha/muster/plugins"
)

// Inline validates a credential, and returns a copy in which each File
// attribute that names a file holds the file's content instead. A value that
// is PEM or has several lines is content already.
func Inline(credential plugins.Credential, schemas []plugins.CredentialSchema) (plugins.Credential, error) {
	schema, err := clouddef.CheckCredential(credential, schemas)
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
		if pathErr, ok := stderrors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if err != nil {
			return plugins.Credential{}, errors.Annotatef(err, "cannot read the file that %s names", attribute.Name)
		}
		credential.Attributes[attribute.Name] = content
	}
	return credential, nil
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
