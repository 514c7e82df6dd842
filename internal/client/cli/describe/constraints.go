package describe

import (
	"io"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/constraints"
)

// ConstraintsFormats are the ways to print constraints that are given as text.
func ConstraintsFormats() command.Formats[string] {
	structured := func(write func(io.Writer, ConstraintsView) error) func(io.Writer, string) error {
		return func(w io.Writer, text string) error {
			value, err := constraints.Parse(text)
			if err != nil {
				return err
			}
			return write(w, ViewConstraints(value))
		}
	}
	return command.Formats[string]{
		"constraints": func(w io.Writer, text string) error { return command.WriteLines(w, text) },
		"yaml":        structured(command.YAML),
		"json":        structured(command.JSON),
	}
}

// ConstraintsView has a nil for each key that is not set. Sizes are in MiB.
type ConstraintsView struct {
	Arch           *string   `json:"arch,omitempty" yaml:"arch,omitempty"`
	Container      *string   `json:"container,omitempty" yaml:"container,omitempty"`
	Cores          *uint64   `json:"cores,omitempty" yaml:"cores,omitempty"`
	CPUPower       *uint64   `json:"cpu-power,omitempty" yaml:"cpu-power,omitempty"`
	Mem            *uint64   `json:"mem,omitempty" yaml:"mem,omitempty"`
	RootDisk       *uint64   `json:"root-disk,omitempty" yaml:"root-disk,omitempty"`
	RootDiskSource *string   `json:"root-disk-source,omitempty" yaml:"root-disk-source,omitempty"`
	Tags           *[]string `json:"tags,omitempty" yaml:"tags,omitempty"`
	InstanceRole   *string   `json:"instance-role,omitempty" yaml:"instance-role,omitempty"`
	InstanceType   *string   `json:"instance-type,omitempty" yaml:"instance-type,omitempty"`
	Spaces         *[]string `json:"spaces,omitempty" yaml:"spaces,omitempty"`
	VirtType       *string   `json:"virt-type,omitempty" yaml:"virt-type,omitempty"`
	Zones          *[]string `json:"zones,omitempty" yaml:"zones,omitempty"`
	PublicIP       *bool     `json:"allocate-public-ip,omitempty" yaml:"allocate-public-ip,omitempty"`
	ImageID        *string   `json:"image-id,omitempty" yaml:"image-id,omitempty"`
}

// ViewConstraints gives constraints the keys and types that Juju prints.
func ViewConstraints(value constraints.Value) ConstraintsView {
	text := func(s string) string { return s }
	list := func(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == ',' }) }
	number := func(s string) uint64 {
		// A canonical value is a number, or empty for zero.
		n, _ := strconv.ParseUint(strings.TrimSuffix(s, "M"), 10, 64)
		return n
	}
	return ConstraintsView{
		Arch:           constraintField(value, "arch", text),
		Container:      constraintField(value, "container", text),
		Cores:          constraintField(value, "cores", number),
		CPUPower:       constraintField(value, "cpu-power", number),
		Mem:            constraintField(value, "mem", number),
		RootDisk:       constraintField(value, "root-disk", number),
		RootDiskSource: constraintField(value, "root-disk-source", text),
		Tags:           constraintField(value, "tags", list),
		InstanceRole:   constraintField(value, "instance-role", text),
		InstanceType:   constraintField(value, "instance-type", text),
		Spaces:         constraintField(value, "spaces", list),
		VirtType:       constraintField(value, "virt-type", text),
		Zones:          constraintField(value, "zones", list),
		PublicIP:       constraintField(value, "allocate-public-ip", func(s string) bool { return s == "true" }),
		ImageID:        constraintField(value, "image-id", text),
	}
}

func constraintField[T any](value constraints.Value, key string, read func(string) T) *T {
	if !value.Has(key) {
		return nil
	}
	return new(read(value.Get(key)))
}
