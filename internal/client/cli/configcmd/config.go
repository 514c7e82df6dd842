package configcmd

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/configinput"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
)

// scope is what differs between controller config, model config and model defaults.
type scope struct {
	name string
	// identity lists read-only keys that Juju's output has and muster's config lacks.
	identity []string
	get      func(context.Context, *command.Conn) (listing, error)
	set      func(context.Context, *command.Conn, *musterv1.ConfigChange) (changed []string, err error)
}

type configurer struct {
	env    *command.Env
	scope  scope
	target *command.Target
	output *command.Output[listing]

	files, reset   []string
	ignoreReadOnly bool
}

func configCommand(env *command.Env, cmd *cobra.Command, target *command.Target, scope scope) *cobra.Command {
	c := &configurer{env: env, scope: scope, target: target, output: command.OutputFlags(env, cmd, "tabular", listingFormats())}
	cmd.Flags().StringArrayVar(&c.files, "file", nil, "set the keys in this YAML `file`; - is stdin")
	cmd.Flags().StringSliceVar(&c.reset, "reset", nil, "return these `keys` to their defaults")
	cmd.Flags().BoolVar(&c.ignoreReadOnly, "ignore-read-only-fields", false, "skip keys that cannot be changed")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) }
	return cmd
}

func (c *configurer) run(ctx context.Context, args []string) error {
	given, err := parseArguments(args)
	if err != nil {
		return err
	}
	// Some command lines are wrong whichever keys exist. Refuse those before connecting.
	changing := len(given.pairs)+len(c.files)+len(c.reset) > 0
	if _, _, err := given.split(changing, func(string) bool { return false }); err != nil {
		return err
	}
	var input configinput.Input
	if err := c.addFiles(ctx, &input, c.files); err != nil {
		return err
	}
	conn, err := c.target.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	present, err := c.scope.get(ctx, conn)
	if err != nil {
		return err
	}
	key, files, err := given.split(changing, present.has)
	if err != nil {
		return err
	}
	if !changing && len(files) == 0 {
		return c.show(key, present)
	}
	if err := c.addFiles(ctx, &input, files); err != nil {
		return err
	}
	wanted := edit{pairs: given.pairs, reset: c.reset, fromFiles: input.Values}
	return input.With(given.pairs).Locate(c.change(ctx, conn, wanted, present))
}

func (c *configurer) addFiles(ctx context.Context, input *configinput.Input, paths []string) error {
	for _, path := range paths {
		file, err := configinput.ReadFile(ctx, c.env, path)
		if err != nil {
			return err
		}
		if err := input.AddFile(file); err != nil {
			return err
		}
	}
	return nil
}

func (l listing) has(key string) bool {
	return slices.ContainsFunc(l.entries, func(entry *musterv1.ConfigEntry) bool { return entry.GetKey() == key })
}

func (c *configurer) show(key string, present listing) error {
	if key == "" {
		return c.output.Write(present)
	}
	var known []string
	for _, entry := range present.entries {
		if key == config.DefaultSeriesKey && entry.GetKey() == config.DefaultBaseKey {
			series := constraints.SeriesOf(config.Values{entry.GetKey(): entry.GetValue()}.DefaultBase())
			entry.Key, entry.Value = key, series
		}
		if entry.GetKey() == key {
			present.entries, present.single = []*musterv1.ConfigEntry{entry}, true
			return c.output.Write(present)
		}
		known = append(known, entry.GetKey())
	}
	if config.IsJujuKey(key) {
		return errors.Errorf("%q is Juju config that muster has no use for", key)
	}
	return errors.Errorf("unknown %s config key %q%s", c.scope.name, key, suggest.Hint(key, known))
}

func (c *configurer) change(ctx context.Context, conn *command.Conn, wanted edit, present listing) error {
	change, err := wanted.against(present.entries)
	if err != nil {
		return err
	}
	if c.ignoreReadOnly {
		if skipped := dropReadOnly(change, present.entries, c.scope.identity); len(skipped) > 0 {
			c.env.Infof("skipping read-only keys: %s", strings.Join(skipped, ", "))
		}
	}
	unused, err := dropJujuKeys(change, present)
	if err != nil {
		return err
	}
	if len(unused) > 0 {
		c.env.Warnf("%s", config.JujuKeysWarning(unused))
	}
	var changed []string
	if len(change.GetSet())+len(change.GetResetKeys()) > 0 {
		if changed, err = c.scope.set(ctx, conn, change); err != nil {
			return err
		}
	}
	switch {
	case len(changed) > 0:
		c.env.Verbosef("changed %s", strings.Join(changed, ", "))
	case len(unused) > 0:
		c.env.Infof("nothing changed")
	default:
		c.env.Infof("nothing changed: the config has these values already")
	}
	return nil
}

// edit is what a command line asks to change.
type edit struct {
	fromFiles, pairs config.Values
	reset            []string
}

// against returns the change to send. It leaves out values that a file only repeats,
// so that feeding a listing back neither pins the defaults nor trips over read-only keys.
func (e edit) against(entries []*musterv1.ConfigEntry) (*musterv1.ConfigChange, error) {
	set := config.Values{}
	maps.Copy(set, e.fromFiles)
	for _, entry := range entries {
		if value, given := set[entry.GetKey()]; given && value == entry.GetValue() {
			delete(set, entry.GetKey())
		}
	}
	maps.Copy(set, e.pairs)
	reset := slices.Clone(e.reset)
	for i, key := range reset {
		if key == config.DefaultSeriesKey {
			key, reset[i] = config.DefaultBaseKey, config.DefaultBaseKey
		}
		if _, given := e.pairs[key]; given {
			return nil, command.Usagef("key %q cannot be both set and reset", key)
		}
		delete(set, key)
	}
	return &musterv1.ConfigChange{Set: set, ResetKeys: slices.Compact(slices.Sorted(slices.Values(reset)))}, nil
}

// dropReadOnly takes out of a change the keys that cannot be set, and returns them.
func dropReadOnly(change *musterv1.ConfigChange, entries []*musterv1.ConfigEntry, identity []string) []string {
	readOnly := slices.Clone(identity)
	for _, entry := range entries {
		if entry.GetFixed() {
			readOnly = append(readOnly, entry.GetKey())
		}
	}
	var skipped []string
	for _, key := range readOnly {
		if _, given := change.GetSet()[key]; given {
			delete(change.Set, key)
			skipped = append(skipped, key)
		}
	}
	return skipped
}

// dropJujuKeys takes out of a change the keys that only Juju has, and returns them.
func dropJujuKeys(change *musterv1.ConfigChange, present listing) ([]string, error) {
	dropped, err := config.Values(change.GetSet()).DropJujuKeys(present.has)
	change.ResetKeys = slices.DeleteFunc(change.ResetKeys, func(key string) bool {
		unused := config.IsJujuKey(key) && !present.has(key)
		if unused {
			dropped = append(dropped, key)
		}
		return unused
	})
	return dropped, err
}
