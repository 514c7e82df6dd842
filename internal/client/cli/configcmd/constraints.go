package configcmd

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
)

// controllerApplication is the name under which Juju keeps the controllers' constraints.
const controllerApplication = "controller"

func modelConstraintsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "model-constraints",
		Aliases: []string{"get-model-constraints"},
		Short:   "Show the constraints that a model's new machines inherit",
		Example: "  muster model-constraints\n  muster model-constraints --format json",
		Args:    command.AtMost(0),
	}
	return showConstraints(env, cmd, false)
}

func constraintsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "constraints controller",
		Short:   "Show the constraints that new controllers inherit",
		Example: "  muster constraints -m controller controller",
		Args:    command.AtMost(1),
	}
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] != controllerApplication {
			return command.Usagef(`use "muster constraints -m controller controller" for the controllers, or "muster model-constraints" for a model`)
		}
		return nil
	}
	return showConstraints(env, cmd, true)
}

// showConstraints completes a command that shows a model's constraints, or its controllers'.
func showConstraints(env *command.Env, cmd *cobra.Command, ofControllers bool) *cobra.Command {
	output := command.OutputFlags(env, cmd, "constraints", constraintsFormats())
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		response, err := command.Call(ctx, conn.Models().GetConstraints, &musterv1.GetConstraintsRequest{Model: conn.Model})
		switch {
		case err != nil:
			return err
		case !ofControllers:
			return output.Write(response.GetConstraints())
		case response.ControllerConstraints == nil:
			return errors.Errorf("this model has no controllers; use -m %s", domain.ControllerModelName)
		}
		return output.Write(response.GetControllerConstraints())
	})
	return cmd
}

func setModelConstraintsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set-model-constraints <key=value>...",
		Short: "Replace the constraints that a model's new machines inherit",
		Long: `Replace all the constraints that a model's new machines inherit. Machines that
exist keep theirs. An empty argument clears them.`,
		Example: "  muster set-model-constraints mem=8G tags=compute,^old\n  muster set-model-constraints \"\"",
		Args:    command.Needs("constraints"),
	}
	target := command.ModelFlags(env, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		value, err := constraints.Parse(args...)
		if err != nil {
			return command.Usage(err)
		}
		conn, err := target.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = command.Call(cmd.Context(), conn.Models().SetConstraints, &musterv1.SetConstraintsRequest{Model: conn.Model, Constraints: value.String()})
		return err
	}
	return cmd
}

func constraintsFormats() command.Formats[string] {
	structured := func(write func(io.Writer, constraintsView) error) func(io.Writer, string) error {
		return func(w io.Writer, text string) error {
			value, err := constraints.Parse(text)
			if err != nil {
				return err
			}
			return write(w, viewConstraints(value))
		}
	}
	return command.Formats[string]{
		"constraints": func(w io.Writer, text string) error { return command.WriteLines(w, text) },
		"yaml":        structured(command.YAML),
		"json":        structured(command.JSON),
	}
}

// constraintsView has a nil for each key that is not set. Sizes are in MiB.
type constraintsView struct {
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

func viewConstraints(value constraints.Value) constraintsView {
	text := func(s string) string { return s }
	list := func(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == ',' }) }
	number := func(s string) uint64 {
		// A canonical value is a number, or empty for zero.
		n, _ := strconv.ParseUint(strings.TrimSuffix(s, "M"), 10, 64)
		return n
	}
	return constraintsView{
		Arch:           field(value, "arch", text),
		Container:      field(value, "container", text),
		Cores:          field(value, "cores", number),
		CPUPower:       field(value, "cpu-power", number),
		Mem:            field(value, "mem", number),
		RootDisk:       field(value, "root-disk", number),
		RootDiskSource: field(value, "root-disk-source", text),
		Tags:           field(value, "tags", list),
		InstanceRole:   field(value, "instance-role", text),
		InstanceType:   field(value, "instance-type", text),
		Spaces:         field(value, "spaces", list),
		VirtType:       field(value, "virt-type", text),
		Zones:          field(value, "zones", list),
		PublicIP:       field(value, "allocate-public-ip", func(s string) bool { return s == "true" }),
		ImageID:        field(value, "image-id", text),
	}
}

func field[T any](value constraints.Value, key string, read func(string) T) *T {
	if !value.Has(key) {
		return nil
	}
	return new(read(value.Get(key)))
}
