package applicationcmd

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/configinput"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/config"
)

type configure struct {
	env    *command.Env
	output *command.Output[configView]
	wait   *wait.Options

	files   []string
	sources configinput.CharmSources
	// key is the one to read, if any.
	key      string
	changing bool
}

func configCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config <application> [key | key=value...]",
		Short: "Show or change an application's config",
		Long: `With only an application, list its options. With a key, print its bare value. With
key=value pairs, --file or --reset, change the config, and each unit runs its
config-changed hook. If one key is refused, none changes.

key=@path takes the value from a file. --file reads YAML or JSON that has the
options under the application's name, or this command's own output. An option
with no value there is reset. The command line overrides the file.

"trust" is not the charm's option: see "muster help trust".`,
		Example: `  muster config web
  muster config web port
  muster config web port=8080 tls-cert=@cert.pem --wait
  muster config web --reset port,tls-cert
  muster config web | muster config web-staging --file -`,
		Args: applicationFirst,
	}
	c := &configure{env: env, wait: wait.Flags(env, cmd, untilSettled)}
	c.output = command.OutputFlags(env, cmd, "yaml", command.Formats[configView]{"yaml": c.writer(command.YAML), "json": c.writer(command.JSON)})
	cmd.Flags().StringArrayVar(&c.files, "file", nil, "set the options in this YAML `file`; - is stdin")
	cmd.Flags().StringSliceVar(&c.sources.Reset, "reset", nil, "return these `keys` to their defaults")
	cmd.PreRunE, cmd.RunE = c.parse, command.ModelFlags(env, cmd).Connected(c.run)
	return cmd
}

func (c *configure) parse(cmd *cobra.Command, args []string) error {
	c.sources.Pairs = config.Values{}
	for _, arg := range args[1:] {
		key, value, isPair := strings.Cut(arg, "=")
		switch _, repeated := c.sources.Pairs[key]; {
		case key == "":
			return command.Usagef("an argument has no key; write key or key=value")
		case repeated:
			return command.Usagef("key %q is given twice", key)
		case isPair:
			c.sources.Pairs[key] = value
		case c.key != "":
			return command.Usagef("only one key can be read at a time; to set one, write key=value")
		default:
			c.key = key
		}
	}
	c.changing = len(c.sources.Pairs)+len(c.files) > 0 || cmd.Flags().Changed("reset")
	c.sources.Reset = lists.Filter(c.sources.Reset, func(key string) bool { return key != "" })
	switch {
	case c.changing && c.key != "":
		return command.Usagef("cannot read %q and change config at once; to set it, write %s=value", c.key, c.key)
	case !c.changing && c.wait.Enabled():
		return command.Usagef(`--wait needs a change; "muster wait-for application" waits without one`)
	}
	for _, path := range c.files {
		file, err := configinput.ReadFile(cmd.Context(), c.env, path)
		if err != nil {
			return err
		}
		c.sources.Files = append(c.sources.Files, file)
	}
	return c.wait.Validate(false)
}

func (c *configure) run(ctx context.Context, conn *command.Conn, args []string) error {
	application := args[0]
	present, err := readConfig(ctx, conn, application)
	if err != nil {
		return err
	}
	if !c.changing {
		return c.output.Write(viewConfig(application, present))
	}
	change, err := c.sources.For(application, optionTypes(present))
	if err != nil {
		return err
	}
	request := &musterv1.ConfigureApplicationRequest{Application: application, Set: change.Values, Reset_: change.Reset, Trust: change.Trust}
	return applyChange(ctx, c.env, conn, c.wait, request, change.Input, "the config has these values already")
}

// writer prints one key's value bare in every format, as Juju does.
func (c *configure) writer(whole func(io.Writer, configView) error) func(io.Writer, configView) error {
	return func(w io.Writer, view configView) error {
		if c.key == "" {
			return whole(w, view)
		}
		option := cmp.Or(view.Settings[c.key], view.ApplicationConfig[c.key])
		if option == nil {
			known := append(slices.Sorted(maps.Keys(view.Settings)), configinput.TrustKey)
			hint := suggest.Hint(c.key, known)
			if hint == "" && exists(c.key) {
				hint = "; to set options from a file, use --file"
			}
			return errors.Errorf("application %q has no option %q%s", view.Application, c.key, hint)
		}
		text := option.text
		if c.output.ToTerminal() {
			text = termsafe.Text(text)
		}
		_, err := io.WriteString(w, text+"\n")
		return err
	}
}

func readConfig(ctx context.Context, conn *command.Conn, application string) (*musterv1.GetApplicationConfigResponse, error) {
	return command.Call(ctx, conn.Applications().GetApplicationConfig, &musterv1.GetApplicationConfigRequest{Model: conn.Model, Application: application})
}

func optionTypes(present *musterv1.GetApplicationConfigResponse) charm.Options {
	options := charm.Options{}
	for name, option := range present.GetOptions() {
		options[name] = charm.Option{Type: charm.OptionType(option.GetType())}
	}
	return options
}

// configView has Juju's keys.
type configView struct {
	Application       string                 `json:"application" yaml:"application"`
	ApplicationConfig map[string]*optionView `json:"application-config" yaml:"application-config"`
	Charm             string                 `json:"charm" yaml:"charm"`
	Settings          map[string]*optionView `json:"settings" yaml:"settings"`
}

// optionView points to values of the option's type, so that false, 0 and "" differ from none.
type optionView struct {
	Default     *any   `json:"default,omitempty" yaml:"default,omitempty"`
	Description string `json:"description" yaml:"description"`
	// Source is default, user or unset.
	Source string `json:"source" yaml:"source"`
	Type   string `json:"type" yaml:"type"`
	Value  *any   `json:"value,omitempty" yaml:"value,omitempty"`

	text string
}

func viewConfig(application string, present *musterv1.GetApplicationConfigResponse) configView {
	trust := viewOption(&musterv1.CharmOption{
		Type: string(charm.Boolean), Default: new("false"), Value: new(strconv.FormatBool(present.GetTrusted())), SetByUser: present.GetTrusted(),
		Description: "Whether the charm may read the cloud's credential, and apply its LXD profile",
	})
	// Juju spells the type of its own settings so.
	trust.Type = "bool"
	view := configView{
		Application: application, Charm: present.GetCharm(),
		ApplicationConfig: map[string]*optionView{configinput.TrustKey: trust}, Settings: map[string]*optionView{},
	}
	for name, option := range present.GetOptions() {
		view.Settings[name] = viewOption(option)
	}
	return view
}

func viewOption(option *musterv1.CharmOption) *optionView {
	kind := charm.OptionType(option.GetType())
	view := &optionView{Description: option.GetDescription(), Source: "unset", Type: option.GetType(), text: option.GetValue()}
	if option.Default != nil {
		view.Default = new(kind.Typed(option.GetDefault()))
	}
	if option.Value != nil {
		view.Value, view.Source = new(kind.Typed(option.GetValue())), "default"
	}
	if option.GetSetByUser() {
		view.Source = "user"
	}
	return view
}
