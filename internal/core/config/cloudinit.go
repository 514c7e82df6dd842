package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/yamlfile"
)

// CloudInit is a parsed cloudinit-userdata.
type CloudInit struct {
	// Packages are those given by name alone.
	Packages []string
	// PackageSpecs are the other items of packages: [name, version], and
	// mappings of a package manager to its own list.
	PackageSpecs []yamlfile.Node
	// PreRun and PostRun are commands, each a line of shell or a list of
	// arguments, to run before and after muster's own.
	PreRun, PostRun []yamlfile.Node
	// Rest is every other key, in the order written.
	Rest []yamlfile.Entry

	// needsFormat2 says that the text has a form that release 0.1.0 refuses.
	needsFormat2 bool
}

// ParseCloudInit reads the value of cloudinit-userdata.
func ParseCloudInit(text string) (CloudInit, error) { return ParseCloudInitNamed(cloudInitKey, text) }

// Then returns user data that has other's packages, commands and keys after c's own.
func (c CloudInit) Then(other CloudInit) CloudInit {
	return CloudInit{
		Packages: slices.Concat(c.Packages, other.Packages), PackageSpecs: slices.Concat(c.PackageSpecs, other.PackageSpecs),
		PreRun: slices.Concat(c.PreRun, other.PreRun), PostRun: slices.Concat(c.PostRun, other.PostRun), Rest: slices.Concat(c.Rest, other.Rest),
	}
}

// ParseCloudInitNamed is ParseCloudInit for a text that errors are to call by another name.
func ParseCloudInitNamed(name, text string) (CloudInit, error) {
	if strings.HasPrefix(text, "#!") {
		return CloudInit{}, errors.New("want YAML, not a script; list commands under preruncmd or postruncmd")
	}
	var parsed CloudInit
	root, err := yamlfile.Parse(name, []byte(text))
	if err != nil {
		// Juju and cloud-init both let a key be repeated.
		root, err = yamlfile.ParseLastKeyWins(name, []byte(text))
		parsed.needsFormat2 = true
	}
	if err != nil {
		return CloudInit{}, err
	}
	entries, err := root.Map()
	if err != nil {
		return CloudInit{}, err
	}
	for _, entry := range entries {
		switch entry.Key {
		case "runcmd":
			err = entry.Errorf("runcmd is not allowed; use preruncmd or postruncmd")
		case "bootcmd", "users":
			err = entry.Errorf("%s is not allowed", entry.Key)
		case "packages":
			err = parsed.readPackages(entry.Value)
		case "preruncmd":
			parsed.PreRun, err = parsed.commands(entry.Value)
		case "postruncmd":
			parsed.PostRun, err = parsed.commands(entry.Value)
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

func (c *CloudInit) readPackages(value yamlfile.Node) error {
	items := []yamlfile.Node{value}
	if value.IsList() || value.IsMap() {
		var err error
		if items, err = value.List(); err != nil {
			return err
		}
	}
	for _, item := range items {
		if item.IsList() || item.IsMap() {
			if err := checkPackageSpec(item); err != nil {
				return err
			}
			c.PackageSpecs, c.needsFormat2 = append(c.PackageSpecs, item), true
		} else if name, err := item.Text(); err != nil {
			return err
		} else if name != "" {
			c.Packages = append(c.Packages, name)
		}
	}
	return nil
}

// checkPackageSpec is strict because cloud-init installs no package at all if
// one item is malformed.
func checkPackageSpec(item yamlfile.Node) error {
	if item.IsList() {
		return checkPackage(item)
	}
	managers, err := item.Map()
	for _, manager := range managers {
		if manager.Key != "apt" && manager.Key != "snap" || !manager.Value.IsList() {
			return manager.Errorf("a mapping in packages must give a list for apt or snap; a version is written [name, version]")
		}
		packages, _ := manager.Value.List()
		for _, one := range packages {
			err = cmp.Or(err, checkPackage(one))
		}
	}
	return err
}

func checkPackage(item yamlfile.Node) error {
	if words, err := item.Texts(); err != nil || len(words) == 0 || item.IsList() && len(words) != 2 {
		return item.Errorf("a package must be a name, or [name, version]")
	}
	return nil
}

// commands is strict because cloud-init runs no command at all, muster's
// included, if one of them is malformed.
func (c *CloudInit) commands(list yamlfile.Node) ([]yamlfile.Node, error) {
	if line, err := list.Text(); err == nil && line != "" {
		c.needsFormat2 = true
		return []yamlfile.Node{list}, nil
	}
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
