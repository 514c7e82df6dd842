package remotecmd

import (
	"context"
	"os"
	"os/exec"
	"slices"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

func scpCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scp [flags] [-- SCP OPTIONS] SOURCE... DESTINATION",
		Short: "Copy files to, from or between machines, with scp",
		Long: `Copy files with the system's scp. A path on a machine is [USER@]TARGET:[PATH], where
TARGET is a unit, or a selector that matches one machine. Start a local path that
has a colon with ./ or /. Options for scp go after --.

Logins and host keys are as for "muster ssh". A copy between two machines passes
through this client. muster exits as scp does.`,
		Example: `  muster scp notes.txt 3:/tmp/
  muster scp web/leader:/var/log/syslog .
  muster scp --proxy -- -r -C site/ web-r3-01:
  muster scp 3:dump.sql db/0:`,
	}
	target := command.ModelFlags(env, cmd)
	way := accessFlags(cmd)
	recursive := cmd.Flags().BoolP("recursive", "r", false, "copy folders, with all that is in them")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *recursive {
			args = append([]string{"-r"}, args...)
		}
		call, err := parseSCPArgs(args)
		if err != nil {
			return command.Usage(err)
		}
		conn, err := target.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		return copyFiles(cmd.Context(), env, conn, call, *way)
	}
	return cmd
}

func copyFiles(ctx context.Context, env *command.Env, conn *command.Conn, call scpCall, way access) error {
	program, err := exec.LookPath("scp")
	if err != nil {
		return errors.New("there is no scp on PATH; install OpenSSH's client")
	}
	for _, path := range call.paths {
		if path.target == "" || call.logins[path.target] != nil {
			continue
		}
		login := &sshCall{target: path.target, options: call.options}
		defer login.discard()
		if err := login.prepare(ctx, env, conn, way); err != nil {
			return err
		}
		call.logins[path.target] = login
	}
	settings, err := call.config()
	if err != nil {
		return err
	}
	configFile, err := writeTemporary("muster-ssh-config-", settings)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(configFile) }()

	args := call.args(configFile)
	env.Verbosef("running %s", shellLine(slices.Concat([]string{program}, args)...))
	status, err := runSSH(ctx, env, program, args)
	// Older releases of scp exit with 1 when ssh fails.
	return explainExit(ctx, env, conn, status, status != 0, err)
}
