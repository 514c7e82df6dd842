package hooktool

import (
	"context"

	"github.com/juju/errors"
	"github.com/spf13/pflag"
)

// This file has the tools for relations, secrets and actions, of which no unit has any.

// ops takes a secret tool's error for a missing secret if, and only if, it says "not found".
const (
	errNoSecret  = errors.ConstError("secret not found")
	errNoSecrets = errors.ConstError("secrets are not supported by this release of muster")
	errNoAction  = errors.ConstError("not running an action")
)

// refuse defines a tool that fails, whatever flags it is given.
func refuse(reason error) func(*Context, *pflag.FlagSet) action {
	return func(_ *Context, flags *pflag.FlagSet) action {
		flags.ParseErrorsAllowlist.UnknownFlags = true
		return func(context.Context, []string, Files) (any, error) { return nil, reason }
	}
}

func secretIDs(*Context, *pflag.FlagSet) action {
	return func(context.Context, []string, Files) (any, error) { return []string{}, nil }
}

func relationIDs(*Context, *pflag.FlagSet) action {
	return func(_ context.Context, args []string, _ Files) (any, error) {
		if len(args) == 0 {
			return nil, usagef("no endpoint name specified")
		}
		return []string{}, nil
	}
}

func relationFlag(flags *pflag.FlagSet) *string {
	return flags.StringP("relation", "r", "", "The relation's id, such as 7 or db:7")
}

// relationNotFound has the words that ops looks for, and the exit code that charm-helpers does.
func relationNotFound(id string) error {
	if id == "" {
		return usagef("relation not found: no relation id specified")
	}
	return usagef("invalid value %q for option -r: relation not found", id)
}

// inRelation defines a tool that needs a relation.
func inRelation(_ *Context, flags *pflag.FlagSet) action {
	id := relationFlag(flags)
	flags.Bool("app", false, "Act on the application, and not on a unit")
	return func(context.Context, []string, Files) (any, error) { return nil, relationNotFound(*id) }
}

func relationSet(c *Context, flags *pflag.FlagSet) action {
	flags.String("file", "", "Read keys and values from this YAML or JSON file, or from standard input for -")
	return inRelation(c, flags)
}
