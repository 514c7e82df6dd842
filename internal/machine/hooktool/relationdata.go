package hooktool

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// bag names the data of one unit or application in one relation.
type bag struct {
	relation domain.RelationID
	owner    domain.DataOwner
}

// relationWrites is what a hook has written in its relations.
type relationWrites struct {
	// bags has the whole of each that was written. A value is replaced, never changed.
	bags map[bag]map[string]string
	// epoch is the one in which an application's data was written.
	epoch uint64
}

func relationGet(c *Context, flags *pflag.FlagSet) action {
	id := relationFlag(flags)
	application := flags.Bool("app", false, "Print an application's data, and not a unit's")
	return func(ctx context.Context, args []string, _ Files) (any, error) {
		relation, err := c.relation(*id)
		if err != nil {
			return nil, err
		}
		owner, err := c.ownerToRead(relation, first(args[min(1, len(args)):]), *application)
		if err != nil {
			return nil, err
		}
		settings, err := c.readBag(ctx, relation, owner)
		if err != nil {
			return nil, errors.Annotatef(err, "cannot read the settings of %q in relation %s", owner, RelationID(relation.Endpoint, relation.ID))
		}
		if wantsAll(first(args)) {
			return copyOf(settings), nil
		}
		if value, isSet := settings[args[0]]; isSet {
			return value, nil
		}
		return nil, nil
	}
}

// ownerToRead returns whose data relation-get prints: that of the one named, or else of the hook's remote unit or application.
func (c *Context) ownerToRead(relation unitstate.HookRelation, name string, application bool) (domain.DataOwner, error) {
	event, owner := c.config.Hook.Relation, domain.DataOwner(name)
	_, isUnit := owner.Unit()
	switch {
	case application:
		return domain.DataOwner(cmp.Or(owner.Application(), relation.Remote)), nil
	case isUnit:
		return owner, nil
	case name != "":
		return "", usagef("expected unit name, got application name %q; for an application's data, add --app", name)
	case event.Endpoint == "":
		return "", usagef("no unit or application specified")
	}
	return domain.DataOwner(cmp.Or(string(event.RemoteUnit), string(event.RemoteApplication))), nil
}

// readBag's refusals say "permission denied", which ops looks for.
func (c *Context) readBag(ctx context.Context, relation unitstate.HookRelation, owner domain.DataOwner) (map[string]string, error) {
	if owner == domain.DataOwner(c.unitName().Application()) && !relation.IsPeer() {
		if _, err := c.lead(ctx); errors.Is(err, errNotLeader) {
			return nil, fmt.Errorf("permission denied: %w", err)
		} else if err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch settings, readable := c.bagNow(relation, owner); {
	case readable:
		return settings, nil
	case owner.Application() == relation.Remote:
		return nil, errors.New("settings not found")
	}
	return nil, errors.New("permission denied")
}

// bagNow returns data with the hook's own writes. The context must be locked.
func (c *Context) bagNow(relation unitstate.HookRelation, owner domain.DataOwner) (map[string]string, bool) {
	if written, has := c.relations.bags[bag{relation.ID, owner}]; has {
		return written, true
	}
	return relation.Settings(owner)
}

func relationSet(c *Context, flags *pflag.FlagSet) action {
	id := relationFlag(flags)
	application := flags.Bool("app", false, "Change the application's data, and not the unit's. Only the leader may")
	path := flags.String("file", "", "Read keys and values from this YAML or JSON file, or from standard input for -. Arguments override it")
	return func(ctx context.Context, args []string, files Files) (any, error) {
		relation, err := c.relation(*id)
		if err != nil {
			return nil, err
		}
		given, err := parseSettings(args)
		if err != nil {
			return nil, err
		}
		var read map[string]string
		if *path != "" {
			if read, err = readSettings(files, *path); err != nil {
				return nil, err
			}
		}
		settings := copyOf(read)
		maps.Copy(settings, given)
		return nil, errors.Annotate(c.writeBag(ctx, relation, *application, settings), "cannot write relation settings")
	}
}

// writeBag buffers settings, of which an empty one is deleted.
func (c *Context) writeBag(ctx context.Context, relation unitstate.HookRelation, application bool, settings map[string]string) (err error) {
	owner, epoch := domain.DataOwner(c.unitName()), uint64(0)
	if application {
		owner = domain.DataOwner(owner.Application())
		if epoch, err = c.lead(ctx); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now, _ := c.bagNow(relation, owner)
	next := copyOf(now)
	for key, value := range settings {
		if next[key] = value; value == "" {
			delete(next, key)
		}
	}
	if err := checkSize("the data of "+string(owner), next, domain.MaxRelationData); err != nil {
		return err
	}
	if c.relations.bags == nil {
		c.relations.bags = map[bag]map[string]string{}
	}
	c.relations.bags[bag{relation.ID, owner}], c.relations.epoch = next, cmp.Or(epoch, c.relations.epoch)
	return nil
}

// addRelationChanges adds the writes that change something.
func (c *Context) addRelationChanges(changes *domain.UnitChanges) {
	for bag, now := range c.relations.bags {
		relation, _ := c.config.Relations.Find(bag.relation)
		before, _ := relation.Settings(bag.owner)
		changed := difference(before, now)
		if changed == nil || relation.Gone {
			continue
		}
		if changes.Relations == nil {
			changes.Relations = map[domain.RelationID]domain.RelationChanges{}
		}
		both := changes.Relations[bag.relation]
		if _, isUnit := bag.owner.Unit(); isUnit {
			both.Unit = changed
		} else {
			both.Application, changes.LeaderEpoch = changed, c.relations.epoch
		}
		changes.Relations[bag.relation] = both
	}
}
