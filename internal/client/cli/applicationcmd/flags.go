package applicationcmd

import (
	"context"
	"io/fs"
	"regexp"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/configinput"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/config"
)

// noRevision is Juju's default for --revision.
const noRevision = -1

// charmFlags are the flags that deploy and refresh share.
type charmFlags struct {
	env *command.Env
	cmd *cobra.Command

	channel                                         string
	revision                                        int32
	configArgs, bindArgs, resourceArgs, storageArgs []string
	trust, dryRun                                   bool

	// parse sets the rest.
	config    configinput.CharmSources
	bindings  map[string]string
	resources resourceSources
	storage   map[string]int32
}

func addCharmFlags(env *command.Env, cmd *cobra.Command) *charmFlags {
	f, flags := &charmFlags{env: env, cmd: cmd}, cmd.Flags()
	flags.StringVar(&f.channel, "channel", "", "the `channel` on Charmhub, such as 14/stable")
	flags.Int32Var(&f.revision, "revision", noRevision, "the charm's `revision` on Charmhub; -1 is the latest in the channel")
	flags.StringArrayVar(&f.configArgs, "config", nil, "an option as `key=value` or key=@file, or a YAML file of options under the application's name")
	flags.StringArrayVar(&f.bindArgs, "bind", nil, "the endpoints' `spaces`, as \"[default-space] [endpoint=space ...]\"")
	flags.StringArrayVar(&f.resourceArgs, "resource", nil, "a resource, as `name=path`, or name=revision for one on Charmhub")
	flags.StringArrayVar(&f.storageArgs, "storage", nil, "how many instances of a storage each unit gets, as `name=count`; a pool or a size is ignored")
	flags.BoolVar(&f.trust, "trust", false, "let the charm read the cloud's credential, and apply its LXD profile")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check everything and show what would be done, but do nothing")
	return f
}

// parse reads the flags, and the config files that they name.
func (f *charmFlags) parse(ctx context.Context, reference charmReference) (err error) {
	switch {
	case f.revision < noRevision:
		return command.Usagef("--revision cannot be negative")
	case reference.path != "" && f.choosesRelease():
		return command.Usagef("--channel and --revision are for a charm on Charmhub, and %s is a local one", reference.path)
	}
	if f.bindings, err = parseBindings(f.bindArgs); err != nil {
		return err
	}
	if f.resources, err = parseResources(f.resourceArgs); err != nil {
		return err
	}
	var ignored []string
	if f.storage, ignored, err = parseStorage(f.storageArgs); err != nil {
		return err
	}
	if len(ignored) > 0 {
		f.env.Warnf("storage is a folder on the unit's machine, so these are ignored: %s", strings.Join(ignored, ", "))
	}
	f.config.Pairs = config.Values{}
	for _, arg := range f.configArgs {
		if key, value, isPair := configinput.CutPair(arg); isPair {
			f.config.Pairs[key] = value
			continue
		}
		file, err := configinput.ReadFile(ctx, f.env, arg)
		if errors.Is(err, fs.ErrNotExist) {
			return errors.Errorf("--config %q is neither key=value nor a file", arg)
		} else if err != nil {
			return err
		}
		f.config.Files = append(f.config.Files, file)
	}
	return nil
}

func (f *charmFlags) choosesRelease() bool { return f.channel != "" || f.revision != noRevision }

func (f *charmFlags) wantedRevision() *int32 {
	if f.revision == noRevision {
		return nil
	}
	return &f.revision
}

// configFor returns an application's config, in which --trust overrides the key of that name.
func (f *charmFlags) configFor(application string, options charm.Options) (configinput.CharmConfig, error) {
	change, err := f.config.For(application, options)
	if f.cmd.Flags().Changed("trust") {
		change.Trust = &f.trust
	}
	return change, err
}

// parseBindings reads "[default-space] [endpoint=space ...]". The default's key is "".
func parseBindings(args []string) (map[string]string, error) {
	bindings := map[string]string{}
	for word := range strings.FieldsSeq(strings.Join(args, " ")) {
		endpoint, space, named := strings.Cut(word, "=")
		if !named {
			endpoint, space = "", word
		}
		// Juju takes the default as ""=space too.
		endpoint, space = strings.Trim(endpoint, `"`), strings.Trim(space, `"`)
		earlier, repeated := bindings[endpoint]
		switch {
		case strings.ContainsAny(space, "=,"):
			return nil, command.Usagef("bad binding %q: write endpoint=space, with blanks between bindings", word)
		case repeated && earlier != space && endpoint == "":
			return nil, command.Usagef("%q and %q are both given as the default space; write endpoint=space for one", earlier, space)
		case repeated && earlier != space:
			return nil, command.Usagef("endpoint %q is bound twice", endpoint)
		}
		bindings[endpoint] = space
	}
	return bindings, nil
}

var storageName = regexp.MustCompile(`^[a-zA-Z][\w-]*$`)

// parseStorage reads Juju's name[=pool,count,size], whose parts are optional and in any order.
func parseStorage(args []string) (counts map[string]int32, ignored []string, err error) {
	counts = map[string]int32{}
	for _, arg := range args {
		name, directive, _ := strings.Cut(arg, "=")
		if _, repeated := counts[name]; repeated {
			return nil, nil, command.Usagef("storage %q is given twice", name)
		}
		if !storageName.MatchString(name) {
			return nil, nil, command.Usagef("bad --storage %q: write name=count, with a name from the charm's metadata", arg)
		}
		count, unused, ok := charm.ParseStorageDirective(directive)
		if !ok {
			return nil, nil, command.Usagef("bad --storage %q: write name=pool,count,size with each part at most once, such as data=2 or data=10G", arg)
		}
		counts[name] = int32(count)
		for _, part := range unused {
			ignored = append(ignored, part+" of "+name)
		}
	}
	return counts, ignored, nil
}
