package cloudfile

import (
	"maps"
	"regexp"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/plugins"
)

// Credentials is a credentials.yaml, by the name of the cloud.
type Credentials map[string]CloudCredentials

// CloudCredentials are the credentials for one cloud.
type CloudCredentials struct {
	DefaultCredential string
	DefaultRegion     string
	ByName            map[string]plugins.Credential
}

const (
	defaultCredentialKey = "default-credential" //nolint:gosec // The name of a key.
	defaultRegionKey     = "default-region"
	authTypeKey          = "auth-type"
)

var (
	defaultKeys    = []string{defaultCredentialKey, defaultRegionKey}
	credentialName = regexp.MustCompile(`^[a-zA-Z0-9][\w.@+-]*$`)
	attributeName  = regexp.MustCompile(`^[\w.-]+$`)
)

// ReadCredentials reads a credentials.yaml. A missing file is an fs.ErrNotExist.
func ReadCredentials(path string) (Credentials, error) {
	clouds, err := readSection(path, "credentials")
	if err != nil {
		return nil, err
	}
	all := Credentials{}
	for _, cloud := range clouds {
		if all[cloud.Key], err = cloudCredentialsOf(cloud.Value); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func cloudCredentialsOf(node yamlfile.Node) (CloudCredentials, error) {
	entries, err := node.Map()
	if err != nil {
		return CloudCredentials{}, err
	}
	out := CloudCredentials{ByName: map[string]plugins.Credential{}}
	for _, entry := range entries {
		switch entry.Key {
		case defaultCredentialKey:
			out.DefaultCredential, err = entry.Value.Text()
		case defaultRegionKey:
			out.DefaultRegion, err = entry.Value.Text()
		default:
			out.ByName[entry.Key], err = credentialOf(entry)
		}
		if err != nil {
			return CloudCredentials{}, err
		}
	}
	return out, nil
}

func credentialOf(entry yamlfile.Entry) (plugins.Credential, error) {
	if !credentialName.MatchString(entry.Key) {
		return plugins.Credential{}, entry.Errorf("a credential's name may hold only letters, digits and . _ @ + -")
	}
	if !entry.Value.IsMap() {
		return plugins.Credential{}, entry.Errorf("want a credential's name here, with its auth-type and attributes indented beneath%s", suggest.Hint(entry.Key, defaultKeys))
	}
	attributes, err := entry.Value.Flat()
	if err != nil {
		return plugins.Credential{}, err
	}
	for name := range attributes {
		// A missing space puts the secret in the name, which later errors quote.
		if !attributeName.MatchString(name) {
			return plugins.Credential{}, entry.Errorf("credential %q has a malformed attribute; each is written name: value", entry.Key)
		}
	}
	authType := attributes[authTypeKey]
	if authType == "" {
		if typed, ok := suggest.Closest(authTypeKey, slices.Sorted(maps.Keys(attributes))); ok && typed != authTypeKey {
			return plugins.Credential{}, entry.Errorf("credential %q has key %q; did you mean %q?", entry.Key, typed, authTypeKey)
		}
		return plugins.Credential{}, entry.Errorf("credential %q has no %s", entry.Key, authTypeKey)
	}
	delete(attributes, authTypeKey)
	return plugins.Credential{AuthType: authType, Attributes: attributes}, nil
}

// Marshal returns the content of a credentials.yaml, secrets and all.
func (c Credentials) Marshal() ([]byte, error) {
	all := newMapping()
	for _, cloud := range slices.Sorted(maps.Keys(c)) {
		if !cloudName.MatchString(cloud) {
			return nil, errors.Errorf("%q cannot be a cloud's name", cloud)
		}
		out := newMapping()
		out.setText(defaultCredentialKey, c[cloud].DefaultCredential)
		out.setText(defaultRegionKey, c[cloud].DefaultRegion)
		for _, name := range slices.Sorted(maps.Keys(c[cloud].ByName)) {
			credential := c[cloud].ByName[name]
			if !credentialName.MatchString(name) || slices.Contains(defaultKeys, name) {
				return nil, errors.Errorf("%q cannot be a credential's name", name)
			}
			if credential.AuthType == "" {
				return nil, errors.Errorf("credential %q has no %s", name, authTypeKey)
			}
			fields := newMapping()
			fields.setText(authTypeKey, credential.AuthType)
			out.set(name, fields.with(credential.Attributes).Node)
		}
		all.set(cloud, out.Node)
	}
	return marshal("credentials", all)
}

// Write replaces the file at path, all at once, with one that only its owner may read.
func (c Credentials) Write(path string) error { return replaceFile(path, c.Marshal) }
