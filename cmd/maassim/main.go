// Command maassim serves a simulated MAAS whose nodes are local processes.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := command().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "maassim:", err)
		os.Exit(1)
	}
}

func command() *cobra.Command {
	var inventory string
	var config maassim.Config
	cmd := &cobra.Command{
		Use:   "maassim --inventory FILE --dir DIR",
		Short: "Serve a simulated MAAS",
		Long: `Serve MAAS's API on a free loopback port.

When ready, maassim writes DIR/credentials.yaml and then DIR/clouds.yaml, for a
cloud named maas. A deployed node runs its user data as you, with its agent in
DIR/nodes/HOSTNAME. SIGTERM stops maassim and its nodes.

A real MAAS spends about 35 ms on each node that it returns, even if the client
has gone. --node-cost 35ms does the same. On stopping, maassim prints what each
kind of request has cost.`,
		Args:                  cobra.NoArgs,
		SilenceErrors:         true,
		SilenceUsage:          true,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if inventory == "" || config.Dir == "" {
				return errors.New("both --inventory FILE and --dir DIR are required")
			}
			if config.Inventory, err = maassim.ReadInventory(inventory); err != nil {
				return err
			}
			sim, err := maassim.Start(cmd.Context(), config)
			if err != nil {
				return err
			}
			cmd.Printf("serving %d nodes at %s\n", len(sim.Nodes()), sim.URL())
			<-cmd.Context().Done()
			return errors.Join(sim.Close(), printLoad(cmd.OutOrStdout(), sim))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&inventory, "inventory", "", "YAML `FILE` of spaces, nodes and VM hosts")
	flags.StringVar(&config.Dir, "dir", "", "folder `DIR` for the client files and the nodes")
	flags.BoolVar(&config.HTTPS, "https", false, "serve HTTPS under a private CA, which clouds.yaml then holds")
	flags.BoolVar(&config.Admin, "admin", false, "make the key in credentials.yaml an administrator's")
	flags.StringVar(&config.Version, "maas-version", "", "MAAS `VERSION` to report (default 3.3.11)")
	flags.DurationVar(&config.NodeCost, "node-cost", 0, "`TIME` that a worker spends on each node in a reply")
	flags.IntVar(&config.Workers, "workers", maassim.DefaultWorkers, "work on `N` requests at once, and queue the rest")
	return cmd
}

func printLoad(out io.Writer, sim *maassim.Sim) error {
	table, loads := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), sim.LoadByKind(maassim.Match{})
	_, _ = fmt.Fprintln(table, "Request\tCount\tAbandoned\tNodes\tBusy\tQueued") // Flush reports errors.
	for _, kind := range slices.Sorted(maps.Keys(loads)) {
		load := loads[kind]
		_, _ = fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\t%s\n", kind, load.Requests, load.Abandoned, load.Nodes, load.Busy, load.Queued.Round(time.Millisecond))
	}
	return table.Flush()
}
