package hooktool

import (
	"context"
	"slices"

	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

func secretGrant(c *Context, flags *pflag.FlagSet) action {
	relation := relationFlag(flags)
	unit := flags.String("unit", "", "Grant it to this unit only, and not to its whole application")
	return c.secretTool(func(ctx context.Context, args []string, _ Files) (any, error) {
		secret, err := c.managedSecret(ctx, args)
		if err != nil {
			return nil, err
		}
		grant, err := c.grantThrough(*relation, *unit)
		if err != nil {
			return nil, err
		}
		// A revocation in this hook is carried out first, and may end a grant that is stored.
		stored := slices.ContainsFunc(secret.stored.Grants, grant.Revokes) &&
			!slices.ContainsFunc(secret.change.Revoke, func(revoke domain.SecretGrant) bool { return revoke.Revokes(grant) })
		if !stored && !slices.ContainsFunc(secret.change.Grant, grant.Revokes) {
			secret.change.Grant = append(slices.Clone(secret.change.Grant), grant)
		}
		return nil, c.keep(secret)
	})
}

// grantThrough returns the grant to the other end of a relation, or to one unit there.
func (c *Context) grantThrough(relationID, unit string) (domain.SecretGrant, error) {
	relation, err := c.relation(relationID)
	grant := domain.SecretGrant{To: domain.SecretParty(relation.Remote), Relation: &relation.ID}
	if err != nil || unit == "" {
		return grant, err
	}
	name, err := domain.ParseUnitName(unit)
	if err != nil {
		return grant, usageError{err}
	}
	if name.Application() != relation.Remote {
		return grant, usagef("unit %s is not of %s, which is at the other end of relation %d", name, relation.Remote, relation.ID)
	}
	grant.To = domain.SecretParty(name)
	return grant, nil
}

func secretRevoke(c *Context, flags *pflag.FlagSet) action {
	relation := flags.StringP("relation", "r", "", "Revoke the grant made through this relation. The default is the hook's, unless --app or --unit is given")
	application := flags.String("app", "", "Revoke the grant to this application")
	flags.StringVar(application, "application", "", "The same as --app")
	unit := flags.String("unit", "", "Revoke the grant to this unit")
	return c.secretTool(func(ctx context.Context, args []string, _ Files) (any, error) {
		secret, err := c.managedSecret(ctx, args)
		if err != nil {
			return nil, err
		}
		revoke, err := c.revocation(*relation, *application, *unit)
		if err != nil {
			return nil, err
		}
		secret.change.Grant = lists.Filter(secret.change.Grant, func(grant domain.SecretGrant) bool { return !revoke.Revokes(grant) })
		if slices.ContainsFunc(secret.stored.Grants, revoke.Revokes) {
			secret.change.Revoke = append(slices.Clone(secret.change.Revoke), revoke)
		}
		return nil, c.keep(secret)
	})
}

func (c *Context) revocation(relation, application, unit string) (revoke domain.SecretGrant, err error) {
	switch {
	case application != "" && unit != "":
		return revoke, usagef("specify only one of --app and --unit")
	case relation == "" && application == "" && unit == "" && c.config.Hook.Relation.Endpoint == "":
		return revoke, usagef("missing relation or application or unit")
	case relation != "" || application == "" && unit == "":
		revoke, err = c.grantThrough(relation, unit)
		if err == nil && application != "" && revoke.To != domain.SecretParty(application) {
			err = usagef("application %q is not at the other end of relation %d", application, *revoke.Relation)
		}
		return revoke, err
	case unit != "":
		_, err = domain.ParseUnitName(unit)
	default:
		_, err = domain.ParseApplicationName(application)
	}
	if err != nil {
		return revoke, usageError{err}
	}
	return domain.SecretGrant{To: domain.SecretParty(application + unit)}, nil
}
