// Package secretcmd holds the commands that show secrets, and that change those which users own.
package secretcmd

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/secrettext"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{
		listCommand(env), showCommand(env), addCommand(env), updateCommand(env), removeCommand(env), grantCommand(env), revokeCommand(env),
	}
}

const contentHelp = `A key has 3 or more lowercase letters and digits, the first a letter, and may have single hyphens.
KEY#file=PATH takes the value from a file, byte for byte, and KEY#base64=VALUE decodes it.
--file reads keys and values from YAML or JSON, and arguments override it.
Other users of this computer can see a command's arguments, so prefer a file, or - for stdin.`

// secretFirst checks that the first argument can name a secret. A pair there would be sent, and recorded, as a name.
func secretFirst(what string) cobra.PositionalArgs {
	return cobra.MatchAll(command.Needs(what), func(_ *cobra.Command, args []string) error {
		if args[0] == "" || strings.Contains(args[0], "=") {
			return command.Usagef(`the first argument must be the %s, which has no "="`, what)
		}
		return command.Usage(domain.CheckSecretLabel(args[0]))
	})
}

// contentFlag gives a command --file, and returns what reads that with the command's KEY=VALUE arguments.
func contentFlag(env *command.Env, cmd *cobra.Command) func(context.Context, []string) (domain.SecretContent, error) {
	path := cmd.Flags().String("file", "", "a YAML or JSON `file` of keys and values, or - for stdin")
	return func(ctx context.Context, pairs []string) (domain.SecretContent, error) {
		if cmd.Flags().Changed("file") && *path == "" {
			return nil, command.Usagef("--file needs a path, or - for stdin")
		}
		return command.Interruptibly(ctx, func() (domain.SecretContent, error) {
			return secrettext.Parse(pairs, *path, func(path string) ([]byte, error) { return readFile(env, path) })
		})
	}
}

func readFile(env *command.Env, path string) ([]byte, error) {
	source := env.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		source = file
	} else if _, isTerminal := env.StdinTerminal(); isTerminal {
		env.Noticef("reading from the terminal; end with Ctrl-D")
	}
	return io.ReadAll(io.LimitReader(source, yamlfile.MaxSize+1))
}

// revisionFlag gives a command --revision, and checks it. Its value is 0 if it is not given.
func revisionFlag(cmd *cobra.Command, usage string) *int64 {
	revision := cmd.Flags().Int64("revision", 0, usage)
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		if cmd.Flags().Changed("revision") && *revision < 1 {
			return command.Usagef("--revision must be 1 or more")
		}
		return nil
	})
	return revision
}
