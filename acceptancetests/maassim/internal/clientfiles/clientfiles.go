// Package clientfiles writes the files that point a client at the simulator.
package clientfiles

import (
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// The files' names.
const (
	Clouds      = "clouds.yaml"
	Credentials = "credentials.yaml"
)

const (
	cloudName      = "maas"
	credentialName = "muster"
	authType       = "oauth1"
)

// Cloud is what a client needs to know. CACert and SSHPort are optional.
type Cloud struct {
	Endpoint string
	APIKey   string
	CACert   string
	SSHPort  int
}

type cloudEntry struct {
	Type           string   `yaml:"type"`
	AuthTypes      []string `yaml:"auth-types,flow"`
	Endpoint       string   `yaml:"endpoint"`
	CACertificates []string `yaml:"ca-certificates,omitempty"`
	Config         struct {
		SSHPort int `yaml:"ssh-port"`
	} `yaml:"config,omitempty"`
}

type credentialEntry struct {
	AuthType string `yaml:"auth-type"`
	Key      string `yaml:"maas-oauth"`
}

// Write saves both files. Scripts wait for clouds.yaml, so it appears last, and whole.
func Write(dir string, cloud Cloud) error {
	credentials := map[string]credentialEntry{credentialName: {AuthType: authType, Key: cloud.APIKey}}
	if err := save(filepath.Join(dir, Credentials), "credentials", credentials); err != nil {
		return err
	}
	entry := cloudEntry{Type: "maas", AuthTypes: []string{authType}, Endpoint: cloud.Endpoint}
	entry.Config.SSHPort = cloud.SSHPort
	if cloud.CACert != "" {
		entry.CACertificates = []string{cloud.CACert}
	}
	return save(filepath.Join(dir, Clouds), "clouds", entry)
}

func save[T any](path, heading string, entry T) error {
	data, err := yaml.Marshal(map[string]map[string]T{heading: {cloudName: entry}})
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
