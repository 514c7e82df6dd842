package command

import "github.com/spf13/cobra"

// adviceAnnotation marks a [Missing] command, and holds what to do instead.
const adviceAnnotation = "missing-command-advice"

// Missing returns a hidden stand-in for a command that Juju has and muster does
// not. Running it, or asking for its help, fails with the advice.
func Missing(name, advice string) *cobra.Command {
	return &cobra.Command{
		Use:                name,
		Hidden:             true,
		DisableFlagParsing: true,
		Annotations:        map[string]string{adviceAnnotation: advice},
		RunE:               func(cmd *cobra.Command, _ []string) error { return missingError(cmd) },
	}
}

// missingError is nil for a real command.
func missingError(cmd *cobra.Command) error {
	advice, missing := cmd.Annotations[adviceAnnotation]
	if !missing {
		return nil
	}
	return Usagef("%q is a Juju command that muster does not have: %s", cmd.Name(), advice)
}

// UnsupportedFlagError is what setting a flag of Juju's returns, if muster cannot
// do what the flag asks.
type UnsupportedFlagError struct{ Reason string }

func (e UnsupportedFlagError) Error() string { return e.Reason }
