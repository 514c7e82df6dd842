package inventory

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	hostnamePattern = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?$`)
	namePattern     = regexp.MustCompile(`^[\w-]+$`)
	archPattern     = regexp.MustCompile(`^\w+(/[\w.-]+)?$`)
	unknownField    = regexp.MustCompile(`field (.*) not found in type \S+`)
)

// Read loads and validates an inventory file. Unknown keys are errors.
func Read(path string) (Inventory, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Inventory{}, fmt.Errorf("reading inventory: %w", err)
	}
	inv, err := parse(data)
	if err != nil {
		return Inventory{}, fmt.Errorf("inventory %s: %w", path, err)
	}
	return inv, nil
}

func parse(data []byte) (Inventory, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	var inv Inventory
	if err := decoder.Decode(&inv); err != nil {
		return Inventory{}, oneLine(err)
	}
	for {
		var extra any
		switch err := decoder.Decode(&extra); {
		case errors.Is(err, io.EOF):
			return inv, inv.Validate()
		case err != nil:
			return Inventory{}, oneLine(err)
		case extra != nil:
			return Inventory{}, errors.New("more than one YAML document")
		}
	}
}

// hints adds the likely cause to the YAML library's errors, and joins their lines.
var hints = strings.NewReplacer(
	"\n", "; ",
	" into int", " into a number; write it without quotes or a unit",
	" into time.Duration", " into a time; write it like 90s",
	"cannot start any token", "cannot start any token, such as a tab or a backquote",
	"not allowed in this context", "not allowed in this context; check the indentation, and that a plain space follows each colon",
)

func oneLine(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New("the file is empty")
	}
	text := err.Error()
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		text = unknownField.ReplaceAllString(strings.Join(typeErr.Errors, "\n"), `unknown key "$1"`)
	}
	return errors.New(hints.Replace(text))
}

// Validate reports the first thing that MAAS could not represent.
func (inv Inventory) Validate() error {
	if inv.DeployTime < 0 || inv.EraseTime < 0 {
		return errors.New("deploy-time and erase-time cannot be negative")
	}
	if err := inv.validateSpaces(); err != nil {
		return err
	}
	for i, host := range inv.VMHosts {
		if slices.ContainsFunc(inv.VMHosts[:i], func(h VMHost) bool { return h.Name == host.Name }) {
			return fmt.Errorf("VM host %q is listed twice", host.Name)
		}
		err := inv.validateHardware(Node{
			Name: host.Name, Zone: host.Zone, Pool: host.Pool, Arch: host.Arch, Tags: host.Tags,
			Cores: host.Cores, Mem: host.Mem, Spaces: host.Spaces, FailDeploys: host.FailDeploys,
		})
		if err != nil {
			return fmt.Errorf("VM host %q: %w", host.Name, err)
		}
	}
	for i, node := range inv.Nodes {
		for _, earlier := range inv.Nodes[:i] {
			if earlier.Name == node.Name {
				return fmt.Errorf("node %q is listed twice", node.Name)
			}
			if node.SystemID != "" && earlier.SystemID == node.SystemID {
				return fmt.Errorf("system-id %q is listed twice", node.SystemID)
			}
		}
		if err := inv.ValidateNode(node); err != nil {
			return err
		}
	}
	return nil
}

func (inv Inventory) validateSpaces() error {
	if len(inv.Spaces) == 0 {
		return errors.New("spaces must name at least one space")
	}
	names := slices.Sorted(maps.Keys(inv.Spaces))
	for i, name := range names {
		subnet := inv.Spaces[name]
		switch {
		case !namePattern.MatchString(name):
			return fmt.Errorf("space %q: a name is letters, digits, dashes and underscores", name)
		case !subnet.IsValid():
			return fmt.Errorf("space %q needs a subnet such as 127.70.1.0/24", name)
		case subnet != subnet.Masked():
			return fmt.Errorf("space %q: %s has host bits set; write %s", name, subnet, subnet.Masked())
		}
		for _, earlier := range names[:i] {
			if inv.Spaces[earlier].Overlaps(subnet) {
				return fmt.Errorf("spaces %q and %q overlap", earlier, name)
			}
		}
	}
	return nil
}

// ValidateNode checks one node against the inventory's spaces and VM hosts.
func (inv Inventory) ValidateNode(node Node) error {
	err := inv.validateHardware(node)
	switch {
	case err != nil:
	case len(node.Spaces) == 0:
		err = errors.New("spaces must name at least one space")
	case node.VMHost != "" && !slices.ContainsFunc(inv.VMHosts, func(h VMHost) bool { return h.Name == node.VMHost }):
		err = fmt.Errorf("unknown VM host %q", node.VMHost)
	case node.Diskless && (len(node.Disks) > 0 || node.LVM):
		err = errors.New("a diskless node can have neither disks nor lvm")
	case slices.ContainsFunc(node.Disks, func(d Disk) bool { return d.Size <= 0 }):
		err = errors.New("a disk's size must be a positive number of GB")
	}
	if err != nil {
		return fmt.Errorf("node %q: %w", node.Name, err)
	}
	return nil
}

func (inv Inventory) validateHardware(node Node) error {
	switch {
	case !hostnamePattern.MatchString(node.Name):
		return errors.New("name must be a hostname: letters, digits and dashes")
	case node.Cores <= 0 || node.Mem <= 0:
		return errors.New("cores and mem must be positive")
	case node.FailDeploys < 0 || node.DisconnectedNICs < 0:
		return errors.New("fail-deploys and disconnected-nics cannot be negative")
	case node.Arch != "" && !archPattern.MatchString(node.Arch):
		return fmt.Errorf("arch %q is not like amd64 or amd64/generic", node.Arch)
	case slices.Contains(node.Tags, ""):
		return errors.New("a tag cannot be empty")
	}
	for _, name := range append([]string{node.SystemID, node.Zone, node.Pool, node.DeployedBy}, node.Tags...) {
		if name != "" && !namePattern.MatchString(name) {
			return fmt.Errorf("%q: a name is letters, digits, dashes and underscores", name)
		}
	}
	for _, space := range slices.Concat(node.Spaces, node.VLANSpaces, node.UnconfiguredSpaces) {
		if _, known := inv.Spaces[space]; !known {
			return fmt.Errorf("unknown space %q", space)
		}
	}
	return nil
}
