package minihost

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// cloudConfig is the part of cloud-init's format that a node acts on.
type cloudConfig struct {
	BootCmd           []shellCommand `yaml:"bootcmd"`
	WriteFiles        []fileEntry    `yaml:"write_files"`
	SSHAuthorizedKeys []string       `yaml:"ssh_authorized_keys"`
	Users             []userEntry    `yaml:"users"`
	SSHKeys           struct {
		Ed25519Private string `yaml:"ed25519_private"`
	} `yaml:"ssh_keys"`
	RunCmd []shellCommand `yaml:"runcmd"`
}

func parseUserData(data []byte) (cloudConfig, error) {
	if plain, err := gunzip(data); err == nil {
		data = plain
	}
	var config cloudConfig
	switch {
	case len(data) == 0:
	case bytes.HasPrefix(data, []byte("#cloud-config")):
		if err := yaml.Unmarshal(data, &config); err != nil {
			return cloudConfig{}, fmt.Errorf("invalid cloud-config: %w", err)
		}
	case bytes.HasPrefix(data, []byte("#!")):
		const path = "/var/lib/cloud/instance/scripts/part-001"
		config.WriteFiles = []fileEntry{{Path: path, Content: string(data), Permissions: "0700"}}
		config.RunCmd = []shellCommand{path}
	default:
		return config, errors.New("user data is neither a #cloud-config document nor a script")
	}
	return config, nil
}

func gunzip(data []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// authorizedKeys are those of the default user, ubuntu.
func (c cloudConfig) authorizedKeys() string {
	keys := c.SSHAuthorizedKeys
	for _, user := range c.Users {
		if user.Name == "ubuntu" {
			keys = append(keys, user.SSHAuthorizedKeys...)
		}
	}
	return strings.Join(keys, "\n") + "\n"
}

// shellCommand is a line of shell, given as such or as a list of arguments.
type shellCommand string

func (c *shellCommand) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.SequenceNode {
		return node.Decode((*string)(c))
	}
	var args []string
	if err := node.Decode(&args); err != nil {
		return err
	}
	for i, arg := range args {
		args[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	*c = shellCommand(strings.Join(args, " "))
	return nil
}

type userEntry struct {
	Name              string   `yaml:"name"`
	SSHAuthorizedKeys []string `yaml:"ssh_authorized_keys"`
}

// UnmarshalYAML also takes a bare name, such as "default".
func (u *userEntry) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&u.Name)
	}
	type plain userEntry
	return node.Decode((*plain)(u))
}

type fileEntry struct {
	Path        string `yaml:"path"`
	Content     string `yaml:"content"`
	Encoding    string `yaml:"encoding"`
	Permissions string `yaml:"permissions"`
	Append      bool   `yaml:"append"`
}

func (f fileEntry) decode() (content []byte, mode os.FileMode, err error) {
	bits := uint64(0o644)
	if f.Permissions != "" {
		if bits, err = strconv.ParseUint(strings.TrimPrefix(f.Permissions, "0o"), 8, 12); err != nil {
			return nil, 0, fmt.Errorf("permissions %q are not octal", f.Permissions)
		}
	}
	content = []byte(f.Content)
	if strings.HasSuffix(f.Encoding, "64") {
		content, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(f.Content), ""))
	}
	if err == nil && strings.HasPrefix(f.Encoding, "gz") {
		content, err = gunzip(content)
	}
	return content, os.FileMode(bits).Perm(), err
}
