package hooktool

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// This file has the tools that find and describe relations.

// RelationID returns a relation's id as charms know it: "db:7".
func RelationID(endpoint string, id domain.RelationID) string {
	return endpoint + ":" + strconv.Itoa(int(id))
}

func relationFlag(flags *pflag.FlagSet) *string {
	return flags.StringP("relation", "r", "", "The relation's id, such as 7 or db:7. The default is the hook's")
}

// relation returns the one that a relationFlag names, or the hook's own for "".
func (c *Context) relation(text string) (unitstate.HookRelation, error) {
	if event := c.config.Hook.Relation; text == "" && event.Endpoint != "" {
		text = RelationID(event.Endpoint, event.ID)
	}
	// As in Juju, only the number counts.
	id, err := strconv.Atoi(text[strings.LastIndex(text, ":")+1:])
	if err != nil && text != "" {
		return unitstate.HookRelation{}, usagef("invalid value %q for option -r: invalid relation id", text)
	}
	relation, found := c.config.Relations.Find(domain.RelationID(id))
	if !found || text == "" {
		return unitstate.HookRelation{}, relationNotFound(text)
	}
	return relation, nil
}

// relationNotFound has the words that ops looks for, and the exit code that charm-helpers does.
func relationNotFound(id string) error {
	if id == "" {
		return usagef("relation not found: no relation id specified")
	}
	return usagef("invalid value %q for option -r: relation not found", id)
}

func relationIDs(c *Context, _ *pflag.FlagSet) action {
	return func(_ context.Context, args []string, _ Files) (any, error) {
		endpoint, ids := cmp.Or(first(args), c.config.Hook.Relation.Endpoint), []string{}
		if endpoint == "" {
			return nil, usagef("no endpoint name specified")
		}
		for _, id := range c.config.Relations.IDs(endpoint) {
			ids = append(ids, RelationID(endpoint, id))
		}
		return ids, nil
	}
}

func relationList(c *Context, flags *pflag.FlagSet) action {
	id := relationFlag(flags)
	application := flags.Bool("app", false, "Print the remote application, and not its units")
	return func(context.Context, []string, Files) (any, error) {
		relation, err := c.relation(*id)
		if err != nil || *application {
			return string(relation.Remote), err
		}
		names := []string{}
		for _, unit := range relation.Units() {
			names = append(names, string(unit))
		}
		return names, nil
	}
}

func relationModelGet(c *Context, flags *pflag.FlagSet) action {
	id := relationFlag(flags)
	return func(context.Context, []string, Files) (any, error) {
		_, err := c.relation(*id)
		return map[string]string{"uuid": string(c.config.Environment.Model)}, err
	}
}

// bindingFor returns the endpoint whose network network-get describes. As in Juju, a relation's own comes before the one named.
func (c *Context) bindingFor(named, relationID string) (string, error) {
	if relationID == "" || named == "" {
		return named, nil
	}
	relation, err := c.relation(relationID)
	return relation.Endpoint, err
}
