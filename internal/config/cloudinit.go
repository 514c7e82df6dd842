package config

import (
	"errors"
	"strings"

	"github.com/muster-ha/muster/internal/yamlfile"
)

// CloudInit is a parsed cloudinit-userdata.
type CloudInit struct {
	Packages []string
	// PreRun and PostRun are commands, each a line of shell or a list of
	// arguments, to run before and after muster's own.
	PreRun, PostRun []yamlfile.Node
	// Rest is every other key, in the order written.
	Rest []yamlfile.Entry
}

// ParseCloudInit reads the value of cloudinit-userdata.
func ParseCloudInit(text string) (CloudInit, error) {
	if strings.HasPrefix(text, "#!") {
		return CloudInit{}, errors.New("want YAML, not a script; list commands under preruncmd or postruncmd")
	}
	root, err := yamlfile.Parse("cloudinit-userdata", []byte(text))
	if err != nil {
		return CloudInit{}, err
	}
	entries, err := root.Map()
	if err != nil {
		return CloudInit{}, err
	}
	var parsed CloudInit
	for _, entry := range entries {
		switch entry.Key {
		case "runcmd":
			err = entry.Errorf("runcmd is not allowed; use preruncmd or postruncmd")
		case "bootcmd", "users":
			err = entry.Errorf("%s is not allowed", entry.Key)
		case "packages":
			parsed.Packages, err = entry.Value.Texts()
		case "preruncmd":
			parsed.PreRun, err = commands(entry.Value)
		case "postruncmd":
			parsed.PostRun, err = commands(entry.Value)
		case "write_files":
			_, err = entry.Value.List()
			parsed.Rest = append(parsed.Rest, entry)
		case "apt":
			_, err = entry.Value.Map()
			parsed.Rest = append(parsed.Rest, entry)
		default:
			parsed.Rest = append(parsed.Rest, entry)
		}
		if err != nil {
			return CloudInit{}, err
		}
	}
	return parsed, nil
}

// commands is strict because cloud-init runs no command at all, muster's
// included, if one of them is malformed.
func commands(list yamlfile.Node) ([]yamlfile.Node, error) {
	items, err := list.List()
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		if item.IsMap() {
			return nil, item.Errorf(`a command that holds ": " must be quoted`)
		}
		if _, err := item.Texts(); err != nil {
			return nil, err
		}
	}
	return items, nil
}
