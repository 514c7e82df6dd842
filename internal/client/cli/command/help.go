package command

import (
	"slices"

	"github.com/spf13/cobra"
)

// overviewTopics are Juju's help topics, which the main help covers.
var overviewTopics = []string{"basics", "commands", "global-options", "topics"}

// Help returns a help command that, unlike cobra's, fails for an unknown topic.
func Help(example string) *cobra.Command {
	return &cobra.Command{
		Use:     "help [command]",
		Short:   "Describe a command",
		Example: "  " + example,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && slices.Contains(overviewTopics, args[0]) {
				args = nil
			}
			topic, rest, err := cmd.Root().Find(args)
			if err != nil || topic == cmd.Root() && len(rest) > 0 {
				return UnknownCommand(cmd.Root(), args[0])
			}
			if err := missingError(topic); err != nil {
				return err
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}
