package jujucompat

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

// flagRule adds a flag of Juju's to a command.
type flagRule func(*cobra.Command)

const (
	noVolumes   = "muster manages no disks or pools, and a charm's storage is a folder on its machine"
	noStreams   = "agents come from your installation, or from an archive that you name"
	oneCloud    = "a controller has one cloud, from bootstrap"
	noJAAS      = "muster does not work with JAAS"
	noK8s       = "muster does not run on Kubernetes"
	neverWaits  = "accepted with --force, which never waits for an agent"
	uncoloured  = "this command's output has no colour"
	noLogLabels = "log records have no labels; filter by --include-module or --include"
)

// flagRules lists, by command, Juju's flags that the command does not define itself.
// A flag is accepted only if the command already does what the flag asks for.
var flagRules = []struct {
	commands string
	rules    []flagRule
}{
	{"add-cloud", []flagRule{
		refuseValue("controller,c credential", oneCloud+`; "muster update-cloud -c" changes its address`),
		refuseValue("target-controller", noJAAS),
	}},
	{"add-credential credentials remove-credential", []flagRule{
		refuseValue("controller,c", `a controller has one credential, and never shows it; "muster update-credential -c" replaces it`),
	}},
	{"add-credential update-credential", []flagRule{refuseValue("region", "a credential is for all of its cloud's regions")}},
	{"add-machine", []flagRule{refuseValue("disks", noVolumes+"; choose the root disk with the constraints root-disk and root-disk-source")}},
	{"add-model", []flagRule{
		refuseValue("owner", "models have no owner, and a user's access covers them all"),
		refuseValue("target-controller", noJAAS),
	}},
	{"add-unit deploy", []flagRule{refuseValue("attach-storage", noVolumes)}},
	{"bootstrap", []flagRule{
		accept("force", "accepted; any base that the cloud has may be used"),
		refuse("auto-upgrade build-agent", noStreams),
		refuseValue("metadata-source", noStreams+", and images from the cloud"),
		refuseValue("bootstrap-image", "name the image with --bootstrap-constraints image-id=NAME"),
		refuseValue("controller-charm-channel controller-charm-path", "controllers have no charm"),
		refuseValue("db-snap db-snap-asserts", "the database is part of the agent"),
		refuseValue("storage-pool", noVolumes),
	}},
	{"clouds", []flagRule{accept("all", "accepted; no cloud is left out")}},
	{"config controller-config exec model-config model-defaults", []flagRule{refuse("color", uncoloured), accept("no-color", "accepted; "+uncoloured)}},
	{"controllers", []flagRule{refuse("managed", noJAAS)}},
	{"create-backup", []flagRule{refuse("no-download", "controllers keep no backups")}},
	{"dashboard", []flagRule{
		accept("browser", "accepted; a browser is opened unless --no-browser is given"),
		exclude("browser", "no-browser"),
		refuse("hide-credential", "the URL is the only way in, so it is always printed"),
		refuseValue("model,m", "the dashboard shows all of a controller's models; choose the controller with -c"),
	}},
	{"debug-log", []flagRule{
		refuse("firehose", "logs are read one model at a time, with -m"),
		refuse("location", "log records name their module, and no source line"),
		refuseValue("include-label include-labels exclude-label exclude-labels", noLogLabels),
	}},
	{"deploy", []flagRule{refuseValue("device", noK8s)}},
	{"destroy-controller destroy-model remove-machine", []flagRule{accept("no-wait", neverWaits), needs("no-wait", "force")}},
	{"destroy-controller", []flagRule{
		func(cmd *cobra.Command) { cmd.Flags().Duration("model-timeout", 0, neverWaits) },
		needs("model-timeout", "force"),
	}},
	{"destroy-controller destroy-model", []flagRule{
		accept("destroy-storage", "accepted; storage is folders on the machines, and goes with them"),
		accept("release-storage", "accepted, but keeps nothing: storage is folders on the machines, whose disks go with them"),
		exclude("destroy-storage", "release-storage"),
	}},
	{"destroy-controller destroy-model kill-controller remove-user unregister upgrade-controller upgrade-model", []flagRule{alias("yes", "no-prompt")}},
	{"exec", []flagRule{
		accept("operator", "accepted; as in Juju, it has no effect on machines"),
		accept("utc", "accepted; no time is shown"),
		refuseValue("execution-group", "separate runs of exec do not wait for each other; run the command under flock"),
	}},
	{"models", []flagRule{
		accept("all", "accepted; every user sees every model"),
		accept("exact-time", "accepted; no time is shown"),
		func(cmd *cobra.Command) { cmd.Flags().String("user", "", "accepted; every `user` sees every model") },
	}},
	{"refresh", []flagRule{alias("force-series", "force-base")}},
	{"remove-application remove-relation remove-unit", []flagRule{
		accept("no-wait", "accepted with --force, which waits for no hook that fails or hangs"),
		needs("no-wait", "force"),
		exclude("no-wait", "wait"),
	}},
	{"remove-cloud", []flagRule{
		refuseValue("controller,c", oneCloud+", until it is destroyed"),
		refuseValue("target-controller", noJAAS),
	}},
	{"remove-credential", []flagRule{refuse("force", "it is for a controller's credential, which can only be replaced")}},
	{"remove-machine", []flagRule{exclude("no-wait", "wait")}},
	{"integrate", []flagRule{refuseValue("via", "it is for relations between models, and muster has no offers")}},
	{"remove-unit", []flagRule{refuseValue("num-units", noK8s+"; name the units to remove")}},
	{"resources", []flagRule{refuse("details", `a unit has the resources of the charm that it runs, which "muster show-unit" names`)}},
	{"show-controller", []flagRule{refuse("show-password", `users have certificates; "muster export-certificate" writes out yours`)}},
	{"show-user users", []flagRule{accept("exact-time", "accepted; times are always exact")}},
	{"scp ssh", []flagRule{refuseValue("container", noK8s+"; name an LXD container as the machine"), refuse("remote", noK8s)}},
	{"status", []flagRule{
		alias("integrations", "relations"),
		accept("storage", `accepted; "muster show-unit" lists a unit's storage`),
	}},
	{"trust", []flagRule{func(cmd *cobra.Command) {
		cmd.Flags().String("scope", "", "accepted; as in Juju, a `scope` has no effect on machines")
	}}},
	{"update-credential", []flagRule{refuse("force", "a credential that does not show the controller's instances would make them look lost")}},
	{"upgrade-controller upgrade-model", []flagRule{
		refuseValue("agent-stream", noStreams),
		refuse("build-agent", noStreams),
		refuse("ignore-agent-versions", "the check of the agents' versions cannot be skipped"),
	}},
	{"users", []flagRule{accept("all", "accepted; suspended users are always listed")}},
}

func addFlags(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		for _, row := range flagRules {
			if slices.Contains(strings.Fields(row.commands), cmd.Name()) {
				for _, rule := range row.rules {
					rule(cmd)
				}
			}
		}
	}
	global := root.PersistentFlags()
	global.BoolP("no-browser-login", "B", false, "muster never opens a browser")
	global.Lookup("no-browser-login").Hidden = true
	addAlias(global, "show-log", "debug")
	addRefused(global, "logging-config log-file", refusal{reason: "the client has one log, which --debug writes to stderr"})
}

func accept(name, usage string) flagRule {
	return func(cmd *cobra.Command) { cmd.Flags().Bool(name, false, usage) }
}

func alias(name, of string) flagRule {
	return func(cmd *cobra.Command) { addAlias(cmd.Flags(), name, of) }
}

func addAlias(flags *pflag.FlagSet, name, of string) {
	second := *flags.Lookup(of)
	second.Name, second.Shorthand, second.Hidden = name, "", true
	flags.AddFlag(&second)
}

// refuse is for flags that take no value. names has spaces between flags, and
// a comma before a flag's letter.
func refuse(names, reason string) flagRule {
	return func(cmd *cobra.Command) { addRefused(cmd.Flags(), names, refusal{reason: reason, boolean: true}) }
}

// refuseValue is refuse for flags that take a value.
func refuseValue(names, reason string) flagRule {
	return func(cmd *cobra.Command) { addRefused(cmd.Flags(), names, refusal{reason: reason}) }
}

func addRefused(flags *pflag.FlagSet, names string, value refusal) {
	for spelling := range strings.FieldsSeq(names) {
		name, letter, _ := strings.Cut(spelling, ",")
		flag := flags.VarPF(value, name, letter, value.reason)
		flag.Hidden = true
		if value.boolean {
			flag.NoOptDefVal = "true"
		}
	}
}

// refusal is the value of a flag that muster cannot honour.
type refusal struct {
	reason  string
	boolean bool
}

func (refusal) String() string { return "" }
func (refusal) Type() string   { return "unsupported" }

// Set lets a script turn a flag off, as in --build-agent=false.
func (r refusal) Set(value string) error {
	if on, err := strconv.ParseBool(value); r.boolean && err == nil && !on {
		return nil
	}
	return command.UnsupportedFlagError{Reason: r.reason}
}

func needs(name, other string) flagRule {
	return check(func(cmd *cobra.Command) error {
		if isOn(cmd, name) && !isOn(cmd, other) {
			return command.Usagef("--%s needs --%s", name, other)
		}
		return nil
	})
}

func exclude(name, other string) flagRule {
	return check(func(cmd *cobra.Command) error {
		if isOn(cmd, name) && isOn(cmd, other) {
			return command.Usagef("--%s cannot be used with --%s", name, other)
		}
		return nil
	})
}

func isOn(cmd *cobra.Command, name string) bool {
	flag := cmd.Flag(name)
	return flag.Changed && flag.Value.String() != "false"
}

// check tests the parsed flags along with the arguments, before the command runs.
func check(test func(*cobra.Command) error) flagRule {
	return func(cmd *cobra.Command) {
		cmd.Args = cobra.MatchAll(cmd.Args, func(cmd *cobra.Command, _ []string) error { return test(cmd) })
	}
}
