package applicationcmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/placement"
)

// unitFlags are the flags that deploy and add-unit share.
type unitFlags struct {
	count int32
	to    []string
}

func (f *unitFlags) register(cmd *cobra.Command) {
	cmd.Flags().Int32VarP(&f.count, "num-units", "n", 1, "how many units to add")
	cmd.Flags().StringArrayVar(&f.to, "to", nil, "`placements` for the first units, with commas between; the rest get new machines")
}

// placements differs from a list of machines' placements: several units may go on one machine.
func (f *unitFlags) placements() (placements []string, err error) {
	if len(f.to) == 0 {
		return nil, nil
	}
	for item := range strings.SplitSeq(strings.Join(f.to, ","), ",") {
		directive, err := command.ParsePlacement(item)
		switch {
		case err != nil:
			return nil, err
		case directive.Kind == placement.None:
			return nil, command.Usagef("placement %d of --to is empty", len(placements)+1)
		case directive.Kind == placement.SSH:
			return nil, command.Usagef(`run "muster add-machine %s" first, and name its machine with --to`, directive)
		}
		placements = append(placements, directive.String())
	}
	if len(placements) > int(f.count) {
		return nil, command.Usagef("--to has more placements than there are units; add -n %d", len(placements))
	}
	return placements, nil
}

const placementHelp = `Each unit gets a new machine, unless --to places it:

  3            on machine 3
  lxd:3        in a new container on machine 3
  lxd          in a container on a new machine
  zone=az1     on a new machine in that zone
  node1.maas   on that MAAS node, or member of an LXD cluster

A label, hostname, instance id or application that matches one machine of the
model stands for its id.`
