package clustercmd

import (
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cloudfile"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// catalogue reads and changes the client's clouds.yaml and credentials.yaml.
type catalogue struct{ env *command.Env }

const (
	cloudsFile      = "clouds.yaml"
	credentialsFile = "credentials.yaml"
)

func (c catalogue) path(name string) string { return filepath.Join(c.env.Store.Dir(), name) }

func (c catalogue) builtIn() cloudfile.Clouds {
	return cloudfile.Clouds{
		"local": {
			Type: "local", Description: "Processes on this host",
			Endpoints: cloudfile.Endpoints{Endpoint: c.path("local")},
		},
		"localhost": {Type: "lxd", Description: "LXD on this host", Regions: []cloudfile.Region{{Name: "localhost"}}},
	}
}

// builtInOfType returns the name of the built-in cloud of a type, if there is one.
func (c catalogue) builtInOfType(cloudType string) (name string, found bool) {
	for name, cloud := range c.builtIn() {
		if cloud.Type == cloudType {
			return name, true
		}
	}
	return "", false
}

// endpoint gives a cloud that names no endpoint that of the built-in cloud of its type.
func (c catalogue) endpoint(cloudType string, spec plugins.Cloud) string {
	if name, found := c.builtInOfType(cloudType); found && spec.Endpoint == "" {
		return c.builtIn()[name].Endpoint
	}
	return spec.Endpoint
}

// added returns the clouds in the file.
func (c catalogue) added() (cloudfile.Clouds, error) {
	clouds, err := cloudfile.ReadClouds(c.path(cloudsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return cloudfile.Clouds{}, nil
	}
	return clouds, err
}

// clouds returns the added clouds, and the built-in ones that they do not override.
func (c catalogue) clouds() (cloudfile.Clouds, error) {
	added, err := c.added()
	clouds := c.builtIn()
	maps.Copy(clouds, added)
	return clouds, err
}

func (c catalogue) cloud(name string) (cloudfile.Cloud, error) {
	clouds, err := c.clouds()
	if err != nil {
		return cloudfile.Cloud{}, err
	}
	cloud, known := clouds[name]
	if !known {
		return cloudfile.Cloud{}, errors.Errorf("unknown cloud %q%s", name, choices(name, clouds))
	}
	return cloud, nil
}

func (c catalogue) credentials() (cloudfile.Credentials, error) {
	credentials, err := cloudfile.ReadCredentials(c.path(credentialsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return cloudfile.Credentials{}, nil
	}
	return credentials, err
}

func (c catalogue) changeClouds(change func(cloudfile.Clouds) error) error {
	return c.env.Store.Locked(func() error {
		clouds, err := c.added()
		if err != nil {
			return err
		}
		if err := change(clouds); err != nil {
			return err
		}
		return clouds.Write(c.path(cloudsFile))
	})
}

// changeCredentials changes those of one cloud.
func (c catalogue) changeCredentials(cloud string, change func(*cloudfile.CloudCredentials) error) error {
	return c.env.Store.Locked(func() error {
		all, err := c.credentials()
		if err != nil {
			return err
		}
		own := all[cloud]
		if own.ByName == nil {
			own.ByName = map[string]plugins.Credential{}
		}
		if err := change(&own); err != nil {
			return err
		}
		all[cloud] = own
		if len(own.ByName) == 0 {
			delete(all, cloud)
		}
		return all.Write(c.path(credentialsFile))
	})
}

// resolve turns "cloud" or "cloud/region" into what a provider is configured with.
func (c catalogue) resolve(ctx context.Context, target, credential string) (teardown.Cloud, error) {
	clouds, err := c.clouds()
	if err != nil {
		return teardown.Cloud{}, err
	}
	credentials, err := c.credentials()
	if err != nil {
		return teardown.Cloud{}, err
	}
	choice, err := cloudfile.Resolve(clouds, credentials, target, credential)
	if err != nil {
		return teardown.Cloud{}, err
	}
	choice.Cloud.Endpoint = c.endpoint(choice.Type, choice.Cloud)
	if choice.Cloud.Credential, err = usable(ctx, choice.Type, choice.Cloud.Credential); err != nil {
		return teardown.Cloud{}, errors.Annotatef(err, "cloud %q", choice.Cloud.Name)
	}
	return teardown.Cloud{Type: choice.Type, Spec: choice.Cloud, Credential: choice.CredentialName}, nil
}

// usable checks a credential against what its provider accepts, and reads the
// files that it names.
func usable(ctx context.Context, cloudType string, credential plugins.Credential) (plugins.Credential, error) {
	description, err := describeProvider(ctx, cloudType)
	if err != nil {
		return plugins.Credential{}, err
	}
	return cloudfile.Inline(credential, description.Credentials)
}

func describeProvider(ctx context.Context, cloudType string) (plugins.Description, error) {
	path, err := pluginhost.Find(cloudType)
	if err != nil {
		return plugins.Description{}, err
	}
	return teardown.Call(ctx, func(ctx context.Context) (plugins.Description, error) {
		return pluginhost.Describe(ctx, path, "")
	})
}

func sameCredential(a, b plugins.Credential) bool {
	return a.AuthType == b.AuthType && maps.Equal(a.Attributes, b.Attributes)
}

func names[Value any](byName map[string]Value) []string { return slices.Sorted(maps.Keys(byName)) }

// choices returns the end of an error about an unknown name: a suggestion, or the known names.
func choices[Value any](name string, known map[string]Value) string {
	return suggest.Alternatives(name, names(known))
}

// clientFlag accepts Juju's --client on a command that acts on nothing else.
func clientFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("client", false, "accepted; the command acts only on this client's files")
}

// completeClouds offers the clouds' names for a first argument.
func completeClouds(env *command.Env) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 || env.OpenStore() != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		// The built-in clouds are worth offering even if the file is bad.
		clouds, _ := catalogue{env}.clouds()
		return names(clouds), cobra.ShellCompDirectiveNoFileComp
	}
}
