package cli

import (
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// aboutCommands are about muster itself, and need no controller.
func aboutCommands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{versionCommand(env), completionCommand(env)}
}

func versionCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print this client's version",
		Example: "  muster version\n  muster version --all --format json",
		Args:    command.AtMost(0),
	}
	all := cmd.Flags().Bool("all", false, "also say how it was built")
	document := func(build buildDetails) any {
		if *all {
			return build
		}
		return build.Version
	}
	output := command.OutputFlags(env, cmd, "smart", command.WithDocument(document, command.Formats[buildDetails]{
		"smart": func(w io.Writer, build buildDetails) error {
			if *all {
				return command.YAML(w, build)
			}
			return command.WriteLines(w, build.Version)
		},
	}))
	cmd.RunE = func(*cobra.Command, []string) error { return output.Write(describeBuild()) }
	return cmd
}

func binaryVersion() string { return version.Number + "-" + runtime.GOOS + "-" + runtime.GOARCH }

// buildDetails is what "version --all" shows.
type buildDetails struct {
	Version  string `json:"version" yaml:"version"`
	Commit   string `json:"git-commit,omitempty" yaml:"git-commit,omitempty"`
	Compiler string `json:"compiler" yaml:"compiler"`
}

func describeBuild() buildDetails {
	build := buildDetails{Version: binaryVersion(), Compiler: runtime.Compiler}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				build.Commit = setting.Value
			}
		}
	}
	return build
}

func completionCommand(env *command.Env) *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a shell's completion script",
		Example: `  source <(muster completion bash)
  muster completion fish > ~/.config/fish/completions/muster.fish`,
		ValidArgs: []cobra.Completion{"bash", "zsh", "fish"},
		Args:      command.One("shell"),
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
