package maassim

import (
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

const authType = "oauth1"

type cloudEntry struct {
	Type           string   `yaml:"type"`
	AuthTypes      []string `yaml:"auth-types,flow"`
	Endpoint       string   `yaml:"endpoint"`
	CACertificates []string `yaml:"ca-certificates,omitempty"`
	Config         struct {
		SSHPort int `yaml:"ssh-port"`
	} `yaml:"config,omitempty"`
}

// CloudsFile is the path of clouds.yaml.
func (s *Sim) CloudsFile() string { return filepath.Join(s.dir, "clouds.yaml") }

// CredentialsFile is the path of credentials.yaml.
func (s *Sim) CredentialsFile() string { return filepath.Join(s.dir, "credentials.yaml") }

// writeClientFiles points a client at the simulator. Scripts wait for clouds.yaml,
// so it appears last, and whole. An sshPort of zero is left out.
func (s *Sim) writeClientFiles(sshPort int) error {
	credential := map[string]string{"auth-type": authType, "maas-oauth": s.APIKey(DefaultUser)}
	if err := save(s.CredentialsFile(), "credentials", map[string]any{"muster": credential}); err != nil {
		return err
	}
	cloud := cloudEntry{Type: "maas", AuthTypes: []string{authType}, Endpoint: s.url}
	cloud.Config.SSHPort = sshPort
	if s.caCert != "" {
		cloud.CACertificates = []string{s.caCert}
	}
	return save(s.CloudsFile(), "clouds", cloud)
}

func save(path, heading string, entry any) error {
	data, err := yaml.Marshal(map[string]map[string]any{heading: {"maas": entry}})
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
