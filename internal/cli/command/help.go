package command

import "github.com/spf13/cobra"

// Help returns a help command that, unlike cobra's, fails for an unknown topic.
func Help(example string) *cobra.Command {
	return &cobra.Command{
		Use:     "help [command]",
		Short:   "Describe a command",
		Example: "  " + example,
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil || topic == cmd.Root() && len(rest) > 0 {
				return UnknownCommand(cmd.Root(), args[0])
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}
