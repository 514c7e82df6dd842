package clustercmd

import (
	"cmp"
	"io"
	"reflect"
	"strconv"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cloudfile"
	"github.com/muster-ha/muster/internal/core/clouddef"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

func addCloudCommand(env *command.Env) *cobra.Command {
	var file string
	var force bool
	cmd := &cobra.Command{
		Use:   "add-cloud NAME [FILE]",
		Short: "Add a cloud from a clouds.yaml",
		Long: `Add a cloud to this client, from a file in the format of Juju's clouds.yaml:

  clouds:
    maas:
      type: maas
      auth-types: [oauth1]
      endpoint: https://maas.example.com:5443/MAAS`,
		Example: "  muster add-cloud maas clouds.yaml\n  muster add-cloud maas -f ~/.local/share/juju/clouds.yaml",
		Args:    cobra.MatchAll(command.Needs("cloud"), command.AtMost(2)),
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) == 2 && file != "" && file != args[1]:
				return command.Usagef("two files given: %q and %q", args[1], file)
			case len(args) == 2:
				file = args[1]
			}
			if file == "" {
				return command.Usagef("no file given; usage: muster add-cloud %s FILE", args[0])
			}
			return addCloud(env, args[0], file, force)
		},
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "the `file` that defines the cloud")
	cmd.Flags().BoolVar(&force, "force", false, "replace a cloud of the same name")
	clientFlag(cmd)
	return cmd
}

func addCloud(env *command.Env, name, file string, replace bool) error {
	catalogue := catalogue{env}
	if _, builtIn := catalogue.builtIn()[name]; builtIn {
		return errors.Errorf("%q is the name of a built-in cloud; give yours another name", name)
	}
	cloud, err := readCloud(file, name)
	if err != nil {
		return err
	}
	outcome := "added"
	err = catalogue.changeClouds(func(clouds cloudfile.Clouds) error {
		switch present, exists := clouds[name]; {
		case !exists:
		case reflect.DeepEqual(present, cloud):
			outcome = "was added before; nothing changed"
		case replace:
			outcome = "replaced; running controllers keep the old definition until update-cloud"
		default:
			return errors.Errorf("cloud %q already exists with another definition; use update-cloud, or --force to replace it on this client", name)
		}
		clouds[name] = cloud
		return nil
	})
	if err != nil {
		return err
	}
	env.Infof("Cloud %q %s", name, outcome)
	if _, err := pluginhost.Find(cloud.Type); err != nil {
		env.Warnf("%v", err)
	}
	return nil
}

func readCloud(file, name string) (cloudfile.Cloud, error) {
	offered, err := cloudfile.ReadClouds(file)
	if err != nil {
		return cloudfile.Cloud{}, err
	}
	cloud, found := offered[name]
	if !found {
		return cloudfile.Cloud{}, errors.Errorf("%s has no cloud %q%s", file, name, choices(name, offered))
	}
	return cloud, nil
}

func removeCloudCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "remove-cloud NAME",
		Short:             "Remove a cloud from this client",
		Long:              "Remove a cloud from this client. Its credentials stay, and controllers on it keep running.",
		Example:           "  muster remove-cloud maas",
		Args:              command.One("cloud"),
		ValidArgsFunction: completeClouds(env),
		RunE: func(_ *cobra.Command, args []string) error {
			name, catalogue := args[0], catalogue{env}
			err := catalogue.changeClouds(func(clouds cloudfile.Clouds) error {
				if _, added := clouds[name]; added {
					delete(clouds, name)
					return nil
				}
				if _, builtIn := catalogue.builtIn()[name]; builtIn {
					return errors.Errorf("cloud %q is built in, and cannot be removed", name)
				}
				return errors.Errorf("unknown cloud %q%s", name, choices(name, clouds))
			})
			if err == nil {
				env.Infof("Cloud %q removed", name)
			}
			return err
		},
	}
	clientFlag(cmd)
	return cmd
}

// cloudView is a cloud as clouds shows it. Its config is left out, since a
// proxy's URL may hold a password.
type cloudView struct {
	Defined     string                `json:"defined" yaml:"defined"`
	Type        string                `json:"type" yaml:"type"`
	Description string                `json:"description,omitempty" yaml:"description,omitempty"`
	AuthTypes   []string              `json:"auth-types,omitempty" yaml:"auth-types,omitempty,flow"`
	Endpoint    string                `json:"endpoint,omitempty" yaml:"endpoint,omitempty"`
	Credentials int                   `json:"credential-count" yaml:"credential-count"`
	Regions     map[string]regionView `json:"regions" yaml:"regions"`

	defaultRegion string
}

type regionView struct {
	Endpoint string `json:"endpoint,omitempty" yaml:"endpoint,omitempty"`
}

func cloudsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "clouds",
		Aliases: []string{"list-clouds"},
		Short:   "List the clouds that this client knows",
		Long:    "List the clouds that this client knows, or with -c the cloud of a controller. With\nboth --client and -c, all are listed, and the controller's hides one of the same name.",
		Example: "  muster clouds\n  muster clouds --format yaml",
		Args:    command.AtMost(0),
	}
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[map[string]cloudView]{"tabular": cloudsTable})
	scope := cloudScopeFlags(env, cmd, "list this client's clouds, as it does unless -c is given")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		catalogue, views := catalogue{env}, map[string]cloudView{}
		if scope.includesClient() {
			if views, err = catalogue.views(); err != nil {
				return err
			}
		}
		if scope.namesController() {
			controller, _, err := scope.target.Resolve()
			if err != nil {
				return err
			}
			details, err := controllerCloud(cmd.Context(), env, controller)
			if err != nil {
				return err
			}
			views[details.Name] = details.cloudView
		}
		return output.Write(views)
	}
	return cmd
}

func (c catalogue) views() (map[string]cloudView, error) {
	added, err := c.added()
	if err != nil {
		return nil, err
	}
	credentials, err := c.credentials()
	if err != nil {
		return nil, err
	}
	views := map[string]cloudView{}
	for name, cloud := range c.builtIn() {
		views[name] = viewCloud("built-in", cloud, credentials[name])
	}
	for name, cloud := range added {
		views[name] = viewCloud("local", cloud, credentials[name])
	}
	return views, nil
}

func viewCloud(defined string, cloud cloudfile.Cloud, credentials cloudfile.CloudCredentials) cloudView {
	regions := cloud.EffectiveRegions()
	view := cloudView{
		Defined: defined, Type: cloud.Type, Description: cloud.Description, AuthTypes: cloud.AuthTypes,
		Endpoint: clouddef.RedactEndpoint(cloud.Endpoint), Credentials: len(credentials.ByName), Regions: map[string]regionView{},
		defaultRegion: cmp.Or(credentials.DefaultRegion, regions[0].Name),
	}
	for _, region := range regions {
		view.Regions[region.Name] = regionView{Endpoint: clouddef.RedactEndpoint(region.Endpoint)}
	}
	return view
}

func cloudsTable(w io.Writer, clouds map[string]cloudView) error {
	var table command.Table
	table.Row("Cloud", "Regions", "Default", "Type", "Credentials", "Source", "Description")
	for _, name := range names(clouds) {
		c := clouds[name]
		table.Row(name, strconv.Itoa(len(c.Regions)), c.defaultRegion, c.Type, strconv.Itoa(c.Credentials), c.Defined, c.Description)
	}
	return table.Write(w)
}
