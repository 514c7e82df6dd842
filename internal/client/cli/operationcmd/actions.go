package operationcmd

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/actionvalues"
)

// listedAction is one of a charm's actions, with its schema decoded.
type listedAction struct {
	name, description string
	schema            actionvalues.Values
}

func readActions(ctx context.Context, conn *command.Conn, application string) (actions []listedAction, _ error) {
	response, err := command.Call(ctx, conn.Operations().ListActions, &musterv1.ListActionsRequest{Model: conn.Model, Application: application})
	if err != nil {
		return nil, err
	}
	for _, action := range response.GetActions() {
		schema, err := actionvalues.JSON(action.GetSchema()).Decode()
		if err != nil {
			return nil, errors.Annotatef(err, "reading the schema of %s", action.GetName())
		}
		actions = append(actions, listedAction{action.GetName(), action.GetDescription(), schema})
	}
	return actions, nil
}

func actionsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "actions <application>",
		Aliases: []string{"list-actions"},
		Short:   "List the actions of an application's charm",
		Long:    `List the actions that "muster run" can run on an application's units.`,
		Example: "  muster actions postgresql\n  muster actions postgresql --schema --format json",
		Args:    cobra.MatchAll(command.One("application"), command.ApplicationNames),
	}
	withSchema := cmd.Flags().Bool("schema", false, "give each action's JSON Schema, as YAML unless --format says json")
	document := func(actions []listedAction) map[string]any {
		byName := map[string]any{}
		for _, action := range actions {
			if byName[action.name] = action.description; *withSchema {
				byName[action.name] = action.schema
			}
		}
		return byName
	}
	output := command.OutputFlags(env, cmd, "tabular", command.WithDocument(document, command.Formats[[]listedAction]{
		"tabular": func(w io.Writer, actions []listedAction) error {
			if *withSchema {
				return command.YAML(w, document(actions))
			}
			var table command.Table
			table.Row("Action", "Description")
			for _, action := range actions {
				table.Row(action.name, strings.Join(strings.Fields(action.description), " "))
			}
			return table.Write(w)
		},
	}))
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		actions, err := readActions(ctx, conn, args[0])
		if err != nil {
			return err
		}
		if len(actions) == 0 && output.Format() == "tabular" {
			env.Infof("No actions defined for %s.", args[0])
			return nil
		}
		return output.Write(actions)
	})
	return cmd
}

func showActionCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show-action <application> <action>",
		Short:   "Describe an action and its parameters",
		Long:    "Describe one of the actions of an application's charm, and its parameters.",
		Example: "  muster show-action postgresql create-backup",
		Args: cobra.MatchAll(command.Needs("application"), command.AtMost(2), func(cmd *cobra.Command, args []string) error {
			return command.Needs("action")(cmd, args[1:])
		}),
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		actions, err := readActions(ctx, conn, args[0])
		if err != nil {
			return err
		}
		action, found := lists.Find(actions, func(action listedAction) bool { return action.name == args[1] })
		switch {
		case len(actions) == 0:
			return errors.Errorf("unknown action %q: %s has no actions", args[1], args[0])
		case !found:
			names := lists.Map(actions, func(action listedAction) string { return action.name })
			return errors.Errorf("unknown action %q: the actions of %s are %s", args[1], args[0], strings.Join(names, ", "))
		}
		return describeAction(env.Stdout, action)
	})
	return cmd
}

func describeAction(w io.Writer, action listedAction) error {
	var text strings.Builder
	fmt.Fprintln(&text, action.description)
	if properties, _ := action.schema["properties"].(actionvalues.Values); len(properties) > 0 {
		text.WriteString("\nArguments\n")
		if err := command.YAML(&text, properties); err != nil {
			return err
		}
	}
	if required, _ := action.schema["required"].([]any); len(required) > 0 {
		fmt.Fprintf(&text, "\nRequired: %s\n", strings.Join(lists.Map(required, func(name any) string { return fmt.Sprint(name) }), ", "))
	}
	_, err := io.WriteString(w, termsafe.Text(text.String()))
	return err
}
