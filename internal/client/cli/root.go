// Package cli assembles the muster command from the packages below it, each of
// which holds the commands of one subject.
package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/applicationcmd"
	"github.com/muster-ha/muster/internal/client/cli/applycmd"
	"github.com/muster-ha/muster/internal/client/cli/authoritycmd"
	"github.com/muster-ha/muster/internal/client/cli/bundlecmd"
	"github.com/muster-ha/muster/internal/client/cli/clustercmd"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/configcmd"
	"github.com/muster-ha/muster/internal/client/cli/dashboardcmd"
	"github.com/muster-ha/muster/internal/client/cli/doctorcmd"
	"github.com/muster-ha/muster/internal/client/cli/jujucompat"
	"github.com/muster-ha/muster/internal/client/cli/logcmd"
	"github.com/muster-ha/muster/internal/client/cli/machinecmd"
	"github.com/muster-ha/muster/internal/client/cli/modelcmd"
	"github.com/muster-ha/muster/internal/client/cli/nodecmd"
	"github.com/muster-ha/muster/internal/client/cli/operationcmd"
	"github.com/muster-ha/muster/internal/client/cli/plugincmd"
	"github.com/muster-ha/muster/internal/client/cli/relationcmd"
	"github.com/muster-ha/muster/internal/client/cli/remotecmd"
	"github.com/muster-ha/muster/internal/client/cli/secretcmd"
	"github.com/muster-ha/muster/internal/client/cli/spacecmd"
	"github.com/muster-ha/muster/internal/client/cli/statuscmd"
	"github.com/muster-ha/muster/internal/client/cli/upgradecmd"
	"github.com/muster-ha/muster/internal/client/cli/usercmd"
)

// aboutTitle heads the commands about muster itself, which work without the client's files.
const aboutTitle = "Other"

// subject is one heading of the help, and the packages whose commands go under it.
type subject struct {
	title   string
	sources []func(*command.Env) []*cobra.Command
}

func under(title string, sources ...func(*command.Env) []*cobra.Command) subject {
	return subject{title: title, sources: sources}
}

func subjects() []subject {
	return []subject{
		under("Applications", applicationcmd.Commands, relationcmd.Commands, bundlecmd.Commands),
		under("Actions and operations", operationcmd.Commands),
		under("Secrets", secretcmd.Commands),
		under("Machines", machinecmd.Commands, nodecmd.Commands, applycmd.Commands),
		under("Remote access", remotecmd.Commands),
		under("Status", statuscmd.Commands, logcmd.Commands, doctorcmd.Commands, dashboardcmd.Commands(Run)),
		under("Models", modelcmd.Commands),
		under("Config and networks", configcmd.Commands, spacecmd.Commands),
		under("Clouds and controllers", clustercmd.Commands, upgradecmd.Commands, plugincmd.Commands, authoritycmd.Commands),
		under("Users", usercmd.Commands),
		under("Backup and recovery", clustercmd.BackupCommands),
		under(aboutTitle, aboutCommands),
	}
}

// Run executes one command line and returns its exit status.
func Run(ctx context.Context, env *command.Env, args []string) int {
	return command.Run(ctx, env, NewRoot(env), remotecmd.DropBareWait(args))
}

// NewRoot returns the muster command with every command under it.
func NewRoot(env *command.Env) *cobra.Command {
	root := &cobra.Command{
		Use:   "muster",
		Short: "Run a highly available controller, and provision machines and deploy charms through it",
		Long: `muster runs a highly available controller on MAAS, LXD or SSH hosts, and
provisions machines and deploys Juju machine charms through it.

Its files are in MUSTER_DATA (by default ~/.local/share/muster).
MUSTER_CONTROLLER and MUSTER_MODEL stand in for -c and -m.`,
		Example: `  muster bootstrap local demo
  muster enable-ha --wait
  muster add-machine -n 2 --wait
  muster deploy ./web.charm -n 2 --wait
  muster status`,
		Version:           binaryVersion(),
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "print this client's version")
	flags := root.PersistentFlags()
	flags.BoolVar(&env.Debug, "debug", false, "log each step and call to stderr")
	flags.BoolVarP(&env.Quiet, "quiet", "q", false, "show only results, warnings and errors")
	flags.BoolVarP(&env.Verbose, "verbose", "v", false, "say more about what is happening")

	for _, subject := range subjects() {
		root.AddGroup(&cobra.Group{ID: subject.title, Title: subject.title + ":"})
		for _, source := range subject.sources {
			for _, cmd := range source(env) {
				cmd.GroupID = subject.title
				if subject.title != aboutTitle {
					cmd.PersistentPreRunE = func(*cobra.Command, []string) error { return env.OpenStore() }
				}
				root.AddCommand(cmd)
			}
		}
	}
	jujucompat.Adapt(root)
	root.SetHelpCommand(command.Help("muster help enable-ha"))
	root.SetHelpCommandGroupID(aboutTitle)
	return root
}
