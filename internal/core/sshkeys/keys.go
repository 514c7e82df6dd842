// Package sshkeys reads and edits lists of SSH public keys: a model's
// authorized-keys, and muster's part of an authorized_keys file. It does no I/O.
package sshkeys

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/base/lists"
)

// ConfigKey is the model config key that holds the keys, one a line.
const ConfigKey = "authorized-keys"

// Key is a line of authorized_keys.
type Key struct {
	Line        string `json:"line"`
	Fingerprint string `json:"fingerprint"`
	Comment     string `json:"comment,omitempty"`
}

// Parse reads one line. Its error does not quote the line, which may be a secret.
func Parse(line string) (Key, error) {
	line = strings.TrimSpace(line)
	key, comment, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil || strings.ContainsAny(line, "\r\n") {
		return Key{}, errors.New("not an SSH public key")
	}
	return Key{Line: line, Fingerprint: ssh.FingerprintSHA256(key), Comment: comment}, nil
}

// List returns the keys in the value of ConfigKey.
func List(text string) []Key {
	var keys []Key
	for line := range strings.Lines(text) {
		if key, err := Parse(line); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// Read returns the keys in a file that a person gave, which must have some, and
// nothing else but comments.
func Read(text string) ([]Key, error) {
	if strings.Contains(text, "PRIVATE KEY-----") {
		return nil, errors.New("this is a private key; give the public one, from the .pub file")
	}
	var keys []Key
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	for i, line := range strings.Split(lines, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, err := Parse(line)
		if err != nil || !utf8.ValidString(line) {
			return nil, errors.Errorf("line %d is not an SSH public key in UTF-8", i+1)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("there is no key in it")
	}
	return keys, nil
}

// Lines returns each key's line.
func Lines(keys []Key) []string { return lists.Map(keys, func(key Key) string { return key.Line }) }

// Name is how a key is shown to people.
func Name(fingerprint, comment string) string {
	if comment == "" {
		return fingerprint
	}
	return fmt.Sprintf("%s (%s)", fingerprint, comment)
}

// Bare returns a key as its type and its base64, without options or comment.
func Bare(line string) (string, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return "", errors.New("not an SSH public key")
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), nil
}

// Changes is what an edit did.
type Changes struct {
	Added   []Key `json:"added,omitempty"`
	Removed []Key `json:"removed,omitempty"`
	// Present were to be added, and were there already.
	Present []Key `json:"present,omitempty"`
}

// Edit removes the keys that are named, each by a fingerprint or a comment, and
// then adds others. A key goes from every line that has it.
func Edit(keys, add []Key, remove []string) ([]Key, Changes, error) {
	var changes Changes
	unwanted := map[string]bool{}
	for _, name := range remove {
		fingerprint, err := find(keys, name)
		if err != nil {
			return nil, changes, err
		}
		unwanted[fingerprint] = true
	}
	var kept []Key
	for _, key := range keys {
		if unwanted[key.Fingerprint] {
			changes.Removed = append(changes.Removed, key)
		} else {
			kept = append(kept, key)
		}
	}
	for _, key := range add {
		if i := slices.IndexFunc(kept, func(k Key) bool { return k.Fingerprint == key.Fingerprint }); i >= 0 {
			changes.Present = append(changes.Present, kept[i])
		} else {
			kept, changes.Added = append(kept, key), append(changes.Added, key)
		}
	}
	return kept, changes, nil
}

// find returns the fingerprint of the one key that has a name.
func find(keys []Key, name string) (string, error) {
	var found []string
	for _, key := range keys {
		if key.Fingerprint == name {
			return name, nil
		}
		if key.Comment == name && name != "" && !slices.Contains(found, key.Fingerprint) {
			found = append(found, key.Fingerprint)
		}
	}
	switch len(found) {
	case 0:
		return "", errors.Errorf("no key has the fingerprint or comment %q", name)
	case 1:
		return found[0], nil
	default:
		return "", errors.Errorf("%d keys have the comment %q; name one by its fingerprint: %s", len(found), name, strings.Join(found, ", "))
	}
}
