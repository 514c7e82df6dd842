package cli

import (
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/cli/command"
	"github.com/muster-ha/muster/internal/version"
)

// ownCommands are about muster itself, and need no controller.
func ownCommands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{versionCommand(env), completionCommand(env)}
}

func versionCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print this client's version",
		Example: "  muster version",
		Args:    command.AtMost(0),
	}
	output := command.OutputFlags(env, cmd, "smart", command.Formats[string]{
		"smart": func(w io.Writer, text string) error {
			_, err := fmt.Fprintln(w, text)
			return err
		},
	})
	cmd.RunE = func(*cobra.Command, []string) error {
		return output.Write(version.Number + "-" + runtime.GOOS + "-" + runtime.GOARCH)
	}
	return cmd
}

func completionCommand(env *command.Env) *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a shell's completion script",
		Example: `  source <(muster completion bash)
  muster completion fish > ~/.config/fish/completions/muster.fish`,
		ValidArgs: []cobra.Completion{"bash", "zsh", "fish"},
		Args:      cobra.MatchAll(command.Needs("shell"), command.AtMost(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "bash":
				return cmd.Root().GenBashCompletionV2(env.Stdout, true)
			case "zsh":
				return cmd.Root().GenZshCompletion(env.Stdout)
			case "fish":
				return cmd.Root().GenFishCompletion(env.Stdout, true)
			default:
				return command.Usagef("unknown shell %q: want bash, zsh or fish", args[0])
			}
		},
	}
}
