package clustercmd

import (
	"cmp"
	"context"
	"io"
	"maps"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cloudfile"
	"github.com/muster-ha/muster/plugins"
)

func addCredentialCommand(env *command.Env) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "add-credential CLOUD -f FILE",
		Short: "Add a cloud's credentials from a credentials.yaml",
		Long: `Add a cloud's credentials to this client, from a file in the format of Juju's
credentials.yaml:

  credentials:
    maas:
      admin:
        auth-type: oauth1
        maas-oauth: CONSUMER:TOKEN:SECRET

For LXD or Incus, give auth-type interactive and a trust-token or trust-password.
The server is asked to trust a new certificate, and only that is kept.`,
		Example:           "  muster add-credential maas -f credentials.yaml",
		Args:              command.One("cloud"),
		ValidArgsFunction: completeClouds(env),
		RunE: func(cmd *cobra.Command, args []string) error {
			if file == "" {
				return command.Usagef("no file given; usage: muster add-credential %s -f FILE", args[0])
			}
			return addCredentials(cmd.Context(), env, args[0], file)
		},
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "the `file` that holds the credentials")
	clientFlag(cmd)
	return cmd
}

func addCredentials(ctx context.Context, env *command.Env, cloudName, file string) error {
	catalogue := catalogue{env}
	cloud, err := catalogue.cloud(cloudName)
	if err != nil {
		return err
	}
	offered, err := readCredentials(ctx, file, cloudName, cloud.Type, "")
	if err != nil {
		return err
	}
	// Whatever would refuse the file does so before a one-time secret is spent.
	stored, err := catalogue.credentials()
	if err != nil {
		return err
	}
	before := stored[cloudName].ByName
	merged, err := mergeCredentials(stored[cloudName], offered, cloudName, cloud, file)
	if err != nil {
		return err
	}
	err = catalogue.exchange(ctx, cloudName, cloud.Type, merged.DefaultRegion, offered.ByName, func(name string) error {
		// It cannot be had again, so it is saved even if the next one fails.
		return catalogue.changeCredentials(cloudName, func(own *cloudfile.CloudCredentials) error {
			own.ByName[name] = offered.ByName[name]
			return nil
		})
	})
	if err != nil {
		return err
	}
	err = catalogue.changeCredentials(cloudName, func(own *cloudfile.CloudCredentials) (err error) {
		*own, err = mergeCredentials(*own, offered, cloudName, cloud, file)
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range names(offered.ByName) {
		if _, existed := before[name]; existed {
			env.Infof("Credential %q for cloud %q was added before", name, cloudName)
		} else {
			env.Infof("Credential %q added for cloud %q", name, cloudName)
		}
	}
	return nil
}

// mergeCredentials returns a cloud's credentials with those of a file added.
func mergeCredentials(own, offered cloudfile.CloudCredentials, cloudName string, cloud cloudfile.Cloud, file string) (cloudfile.CloudCredentials, error) {
	merged := cloudfile.CloudCredentials{
		DefaultCredential: cmp.Or(offered.DefaultCredential, own.DefaultCredential),
		DefaultRegion:     cmp.Or(offered.DefaultRegion, own.DefaultRegion),
		ByName:            maps.Clone(offered.ByName),
	}
	for _, name := range names(own.ByName) {
		if added, clash := offered.ByName[name]; clash && !sameCredential(own.ByName[name], added) {
			return own, errors.Errorf("cloud %q already has another credential named %q; use update-credential to replace it", cloudName, name)
		}
		merged.ByName[name] = own.ByName[name]
	}
	if err := merged.CheckDefaults(cloud); err != nil {
		return own, errors.Annotate(err, file)
	}
	return merged, nil
}

// readCredentials returns a file's credentials for one cloud, checked and
// ready for use: all of them, or only the named one.
func readCredentials(ctx context.Context, file, cloud, cloudType, only string) (cloudfile.CloudCredentials, error) {
	all, err := cloudfile.ReadCredentials(file)
	if err != nil {
		return cloudfile.CloudCredentials{}, err
	}
	own := all[cloud]
	if len(own.ByName) == 0 {
		delete(all, cloud)
		return own, errors.Errorf("%s has no credentials for cloud %q%s", file, cloud, choices(cloud, all))
	}
	if only != "" {
		credential, found := own.ByName[only]
		if !found {
			return own, errors.Errorf("%s has no credential %q for cloud %q%s", file, only, cloud, choices(only, own.ByName))
		}
		own.ByName = map[string]plugins.Credential{only: credential}
	}
	for _, name := range names(own.ByName) {
		if own.ByName[name], err = usable(ctx, cloudType, own.ByName[name]); err != nil {
			return own, errors.Annotatef(err, "credential %q", name)
		}
	}
	return own, nil
}

func removeCredentialCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "remove-credential CLOUD NAME",
		Short:             "Remove a credential from this client",
		Long:              "Remove a credential from this client. Controllers that use it keep their copy.",
		Example:           "  muster remove-credential maas admin",
		Args:              cobra.MatchAll(command.Needs("cloud"), command.AtMost(2)),
		ValidArgsFunction: completeClouds(env),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := command.Needs("credential")(cmd, args[1:]); err != nil {
				return err
			}
			cloud, name := args[0], args[1]
			err := catalogue{env}.changeCredentials(cloud, func(own *cloudfile.CloudCredentials) error {
				if _, exists := own.ByName[name]; !exists {
					return errors.Errorf("cloud %q has no credential %q%s", cloud, name, choices(name, own.ByName))
				}
				delete(own.ByName, name)
				if own.DefaultCredential == name {
					own.DefaultCredential = ""
				}
				return nil
			})
			if err == nil {
				env.Infof("Credential %q removed from cloud %q", name, cloud)
			}
			return err
		},
	}
	clientFlag(cmd)
	return cmd
}

type credentialsView struct {
	Client map[string]cloudCredentialsView `json:"client-credentials" yaml:"client-credentials"`
}

type cloudCredentialsView struct {
	DefaultCredential string `json:"default-credential,omitempty" yaml:"default-credential,omitempty"`
	DefaultRegion     string `json:"default-region,omitempty" yaml:"default-region,omitempty"`
	// Juju nests these in JSON, and in YAML keeps the shape of credentials.yaml.
	ByName map[string]credentialView `json:"cloud-credentials" yaml:",inline"`
}

type credentialView struct {
	AuthType   string            `json:"auth-type" yaml:"auth-type"`
	Attributes map[string]string `json:"details,omitempty" yaml:",inline"`
}

func credentialsCommand(env *command.Env) *cobra.Command {
	var showSecrets bool
	cmd := &cobra.Command{
		Use:               "credentials [CLOUD]",
		Aliases:           []string{"list-credentials"},
		Short:             "List this client's credentials",
		Example:           "  muster credentials\n  muster credentials maas --format yaml --show-secrets",
		Args:              command.AtMost(1),
		ValidArgsFunction: completeClouds(env),
	}
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[credentialsView]{"tabular": credentialsTable})
	cmd.Flags().BoolVar(&showSecrets, "show-secrets", false, "include the secrets in yaml and json")
	clientFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		catalogue := catalogue{env}
		all, err := catalogue.credentials()
		if err != nil {
			return err
		}
		if len(args) > 0 {
			maps.DeleteFunc(all, func(cloud string, _ cloudfile.CloudCredentials) bool { return cloud != args[0] })
			if _, err := catalogue.cloud(args[0]); err != nil && len(all) == 0 {
				return err
			}
		}
		switch {
		case output.Format() != "tabular":
		case len(all) == 0:
			env.Infof(`There are no credentials; add one with "muster add-credential"`)
		case showSecrets:
			env.Infof("The table never shows secrets; add --format yaml")
		}
		return output.Write(viewCredentials(all, showSecrets))
	}
	return cmd
}

func viewCredentials(all cloudfile.Credentials, showSecrets bool) credentialsView {
	view := credentialsView{Client: map[string]cloudCredentialsView{}}
	for cloud, own := range all {
		byName := map[string]credentialView{}
		for name, credential := range own.ByName {
			shown := credentialView{AuthType: credential.AuthType}
			if showSecrets {
				shown.Attributes = credential.Attributes
			}
			byName[name] = shown
		}
		view.Client[cloud] = cloudCredentialsView{DefaultCredential: own.DefaultCredential, DefaultRegion: own.DefaultRegion, ByName: byName}
	}
	return view
}

func credentialsTable(w io.Writer, view credentialsView) error {
	if len(view.Client) == 0 {
		return nil
	}
	var table command.Table
	table.Row("Cloud", "Credentials")
	for _, cloud := range names(view.Client) {
		own := view.Client[cloud]
		list := names(own.ByName)
		for i, name := range list {
			if name == own.DefaultCredential {
				list[i] += "*"
			}
		}
		table.Row(cloud, strings.Join(list, ", "))
	}
	return table.Write(w)
}
