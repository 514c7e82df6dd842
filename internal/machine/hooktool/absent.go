package hooktool

import (
	"context"

	"github.com/juju/errors"
	"github.com/spf13/pflag"
)

// This file has the tools for secrets and actions, of which no unit has any.

// ops takes a secret tool's error for a missing secret if, and only if, it says "not found".
const (
	errNoSecret  = errors.ConstError("secret not found")
	errNoSecrets = errors.ConstError("secrets are not supported by this release of muster")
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
