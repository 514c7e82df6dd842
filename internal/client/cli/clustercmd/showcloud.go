package clustercmd

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"io"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/core/clouddef"
	"github.com/muster-ha/muster/plugins"
)

// cloudDetails is the client's or a controller's copy of a cloud, without its secrets.
type cloudDetails struct {
	Name           string `json:"name,omitempty" yaml:"name,omitempty"`
	Summary        string `json:"summary,omitempty" yaml:"summary,omitempty"`
	cloudView      `yaml:",inline"`
	DefaultRegion  string                       `json:"default-region,omitempty" yaml:"default-region,omitempty"`
	Config         map[string]string            `json:"config,omitempty" yaml:"config,omitempty"`
	RegionConfig   map[string]map[string]string `json:"region-config,omitempty" yaml:"region-config,omitempty"`
	CACertificates []string                     `json:"ca-credentials,omitempty" yaml:"ca-credentials,omitempty"`
	SkipTLSVerify  bool                         `json:"skip-tls-verify,omitempty" yaml:"skip-tls-verify,omitempty"`
	// Settings are the model config keys that the cloud's provider adds.
	Settings map[string]settingView `json:"cloud-config,omitempty" yaml:"cloud-config,omitempty"`
}

type settingView struct {
	Type        string `json:"type" yaml:"type"`
	Description string `json:"description" yaml:"description"`
}

// cloudReport is one run of show-cloud.
type cloudReport struct {
	env           *command.Env
	scope         *cloudScope
	includeConfig bool
}

func showCloudCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show-cloud NAME",
		Short: "Show a cloud's definition",
		Long: `Show a cloud as this client has it, and as the current controller has it if it is
on that cloud. --client or -c shows only that one. Whatever could be a secret is
shown as (hidden).`,
		Example:           "  muster show-cloud maas\n  muster show-cloud maas -c prod --format json",
		Args:              command.One("cloud"),
		ValidArgsFunction: completeClouds(env),
	}
	r := &cloudReport{env: env, scope: cloudScopeFlags(env, cmd, "show this client's copy")}
	cmd.Flags().BoolVar(&r.includeConfig, "include-config", false, "also list the model config keys that this type of cloud adds")
	output := command.OutputFlags(env, cmd, "display", command.Formats[[]cloudDetails]{"display": displayClouds, "yaml": writeCloudDocuments})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		copies, err := r.gather(cmd.Context(), args[0])
		if len(copies) == 0 {
			return err
		}
		if !r.includeConfig {
			for i := range copies {
				copies[i].Settings = nil
			}
		}
		return stderrors.Join(err, output.Write(copies))
	}
	return cmd
}

// gather returns the copies that it could read, even with an error. A copy that
// no flag asked for may be missing, so long as the other is there.
func (r *cloudReport) gather(ctx context.Context, name string) ([]cloudDetails, error) {
	controller, err := r.scope.controller(name)
	if err != nil {
		return nil, err
	}
	var copies []cloudDetails
	var controllerErr, clientErr error
	if controller != nil {
		var details cloudDetails
		if details, controllerErr = controllerCloud(ctx, r.env, *controller); controllerErr == nil {
			copies = append(copies, details)
		}
	}
	if r.scope.includesClient() {
		var details cloudDetails
		if details, clientErr = r.clientCloud(ctx, name); clientErr == nil {
			copies = append(copies, details)
		}
	}
	if len(copies) == 0 || r.scope.namesController() || ctx.Err() != nil {
		return copies, stderrors.Join(controllerErr, clientErr)
	}
	if controllerErr != nil {
		r.env.Warnf("%s", command.Message(controllerErr))
	}
	if clientErr != nil {
		r.env.Infof("on this client: %v", clientErr)
	}
	return copies, nil
}

func (r *cloudReport) clientCloud(ctx context.Context, name string) (cloudDetails, error) {
	catalogue := catalogue{r.env}
	cloud, err := catalogue.cloud(name)
	if err != nil {
		return cloudDetails{}, err
	}
	views, err := catalogue.views()
	if err != nil {
		return cloudDetails{}, err
	}
	// Without the plugin, its own keys are merely hidden.
	description, err := describeProvider(ctx, cloud.Type)
	if err != nil && r.includeConfig {
		return cloudDetails{}, err
	}
	details := cloudDetails{
		Name: name, Summary: fmt.Sprintf("Client cloud %q", name), cloudView: views[name], DefaultRegion: views[name].defaultRegion,
		Config: clouddef.RedactConfig(cloud.Config, description.Settings), RegionConfig: map[string]map[string]string{},
		CACertificates: cloud.CACertificates, SkipTLSVerify: cloud.SkipTLSVerify, Settings: map[string]settingView{},
	}
	for region, values := range cloud.RegionConfig {
		details.RegionConfig[region] = clouddef.RedactConfig(values, description.Settings)
	}
	for _, setting := range description.Settings {
		details.Settings[setting.Key] = settingView{Type: string(cmp.Or(setting.Type, plugins.SettingString)), Description: setting.Help}
	}
	return details, nil
}

func controllerCloud(ctx context.Context, env *command.Env, controller clientstore.Controller) (cloudDetails, error) {
	conn, err := env.Connect(controller)
	if err != nil {
		return cloudDetails{}, err
	}
	defer conn.Close()
	response, err := command.Call(ctx, conn.Cloud().GetCloud, &musterv1.GetCloudRequest{})
	if err != nil {
		return cloudDetails{}, errors.Annotatef(err, "controller %q", controller.Name)
	}
	cloud := response.GetCloud()
	details := cloudDetails{
		Name: cloud.GetName(), Summary: fmt.Sprintf("Cloud %q from controller %q", cloud.GetName(), controller.Name),
		cloudView: cloudView{
			Defined: "controller", Type: cloud.GetType(), AuthTypes: response.GetAuthTypes(), Endpoint: termsafe.Line(cloud.GetEndpoint()),
			Credentials: min(len(response.GetAuthTypes()), 1), Regions: map[string]regionView{cloud.GetRegion(): {}}, defaultRegion: cloud.GetRegion(),
		},
		Config: cloud.GetConfig(), CACertificates: cloud.GetCaCertificates(), SkipTLSVerify: cloud.GetSkipTlsVerify(),
		Settings: map[string]settingView{},
	}
	for _, setting := range response.GetSettings() {
		details.Settings[setting.GetKey()] = settingView{Type: cmp.Or(setting.GetType(), string(plugins.SettingString)), Description: setting.GetHelp()}
	}
	return details, nil
}

// displayClouds puts each copy under its summary.
func displayClouds(w io.Writer, copies []cloudDetails) error {
	var gap []string
	for _, details := range copies {
		heading := append(gap, details.Summary+":", "")
		details.Name, details.Summary = "", ""
		if err := cmp.Or(command.WriteLines(w, heading...), command.YAML(w, details)); err != nil {
			return err
		}
		gap = []string{""}
	}
	return nil
}

// writeCloudDocuments writes a YAML document for each copy.
func writeCloudDocuments(w io.Writer, copies []cloudDetails) error {
	var separator []string
	for _, details := range copies {
		if err := cmp.Or(command.WriteLines(w, separator...), command.YAML(w, details)); err != nil {
			return err
		}
		separator = []string{"---"}
	}
	return nil
}
