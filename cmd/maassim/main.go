// Command maassim serves a simulated MAAS whose nodes are local processes.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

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
DIR/nodes/HOSTNAME. SIGTERM stops maassim and its nodes.`,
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
			return sim.Close()
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&inventory, "inventory", "", "YAML `FILE` of spaces, nodes and VM hosts")
	flags.StringVar(&config.Dir, "dir", "", "folder `DIR` for the client files and the nodes")
	flags.BoolVar(&config.HTTPS, "https", false, "serve HTTPS under a private CA, which clouds.yaml then holds")
	flags.BoolVar(&config.Admin, "admin", false, "make the key in credentials.yaml an administrator's")
	flags.StringVar(&config.Version, "maas-version", "", "MAAS `VERSION` to report (default 3.3.11)")
	return cmd
}
