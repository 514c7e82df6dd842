package applycmd

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

type fleetView struct {
	Controllers int32                `yaml:"controllers,omitempty"`
	Machines    map[string]groupView `yaml:"machines"`
}

type groupView struct {
	Unlabelled  bool                 `yaml:"unlabelled,omitempty"`
	Count       *yaml.Node           `yaml:"count,omitempty"`
	Base        string               `yaml:"base,omitempty"`
	Constraints string               `yaml:"constraints,omitempty"`
	Pool        *yaml.Node           `yaml:"pool,omitempty"`
	OnePerZone  bool                 `yaml:"one-per-zone,omitempty"`
	Placement   *yaml.Node           `yaml:"placement,omitempty"`
	UserData    *yaml.Node           `yaml:"user-data,omitempty"`
	Containers  map[string]groupView `yaml:"containers,omitempty"`
}

func exportCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export-fleet",
		Short: "Write a model's machines as a file for apply",
		Long: `Write a model's machines and containers as a file that "muster apply" takes.
Applied to this model it changes nothing, and applied to an empty one it adds like
machines. For applications, use "muster export-bundle".

The file has the groups' user data, which may hold secrets. For a user who may only
read, it has "(hidden)" instead.`,
		Example: "  muster export-fleet\n  muster export-fleet -m shop --pin-nodes --filename fleet.yaml",
		Args:    command.AtMost(0),
	}
	filename := cmd.Flags().String("filename", "", "write to this `file`, which only you may read")
	pin := cmd.Flags().Bool("pin-nodes", false, "place each machine on the node that it has, and not as it was asked for")
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		fleet, err := command.Call(ctx, conn.Declarations().ExportFleet, &musterv1.ExportFleetRequest{Model: conn.Model, PinNodes: *pin})
		if err != nil {
			return err
		}
		text, err := writeFleet(conn.Model, fleet)
		if err != nil {
			return err
		}
		for _, warning := range fleet.GetWarnings() {
			env.Warnf("%s", warning)
		}
		if *filename == "" {
			_, err = env.Stdout.Write(text)
		} else if err = atomicfile.Write(*filename, text, 0o600); err == nil {
			env.Infof("exported model %s to %s", conn.Model, *filename)
		}
		return err
	})
	return cmd
}

// writeFleet names the model only in a comment, so that the file can be applied to another.
func writeFleet(model string, fleet *musterv1.ExportFleetResponse) ([]byte, error) {
	text := bytes.NewBufferString(fmt.Sprintf("# To tie this file to the model that it came from, add model: %q\n", model))
	err := command.YAML(text, fleetView{Controllers: fleet.GetControllers(), Machines: viewGroups(fleet.GetMachines())})
	return text.Bytes(), err
}

func viewGroups(groups []*musterv1.MachineGroup) map[string]groupView {
	views := map[string]groupView{}
	for _, g := range groups {
		view := groupView{
			Unlabelled: g.GetUnlabelled(), Base: g.GetBase(), Constraints: g.GetConstraints(), Pool: textNode(g.GetPool()), OnePerZone: g.GetOnePerZone(),
			UserData: textNode(g.GetUserData()), Placement: textNode(g.GetPlacement()), Containers: viewGroups(g.GetContainers()),
		}
		if len(g.GetPlacements()) > 0 {
			view.Placement = &yaml.Node{Kind: yaml.SequenceNode, Content: lists.Map(g.GetPlacements(), textNode)}
		}
		// A list that has every machine goes without a count, so that deleting an entry removes its machine.
		if len(g.GetCounts()) > 0 {
			view.Count = &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: lists.Map(g.GetCounts(), numberNode)}
		} else if int(g.GetCount()) != len(g.GetPlacements()) {
			view.Count = numberNode(g.GetCount())
		}
		views[g.GetLabel()] = view
	}
	return views
}

func numberNode(n int32) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(n)} }

// textNode is nil for no text. It quotes whatever a reader of any version of YAML could take for something else.
func textNode(text string) *yaml.Node {
	if text == "" {
		return nil
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: yaml.DoubleQuotedStyle}
	// A block cannot begin with white space, and would change other kinds of line break.
	if strings.Contains(text, "\n") && !strings.ContainsAny(text[:1], " \t\n") && !strings.ContainsAny(text, "\r\u0085\u2028\u2029") {
		node.Style = yaml.LiteralStyle
	}
	return node
}
