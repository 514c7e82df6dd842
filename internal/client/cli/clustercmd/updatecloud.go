package clustercmd

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/bootstrap"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/cloudfile"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// cloudUpdate is one run of update-cloud.
type cloudUpdate struct {
	env        *command.Env
	catalogue  catalogue
	scope      *cloudScope
	name, file string
}

func updateCloudCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update-cloud NAME",
		Short: "Change a cloud's endpoint, certificates or config",
		Long: `Replace a cloud's definition with the one in a file, on this client and on the
current controller if it is on that cloud. --client or -c updates only that one.
Without -f, the controller gets the definition that this client has.

The controller tries the definition first. If the cloud there does not list all of
the controller's instances, muster takes it for another site, and changes nothing.`,
		Example:           "  muster update-cloud maas -f clouds.yaml\n  muster update-cloud maas -c prod",
		Args:              command.One("cloud"),
		ValidArgsFunction: completeClouds(env),
	}
	u := &cloudUpdate{env: env, catalogue: catalogue{env}, scope: cloudScopeFlags(env, cmd, "update this client's copy")}
	cmd.Flags().StringVarP(&u.file, "file", "f", "", "the clouds.yaml `file` that holds the new definition")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		u.name = args[0]
		if cmd.Flags().Changed("file") && u.file == "" {
			return command.Usagef("--file is empty")
		}
		return u.run(cmd.Context())
	}
	return cmd
}

func (u *cloudUpdate) run(ctx context.Context) error {
	if _, builtIn := u.catalogue.builtIn()[u.name]; builtIn {
		return errors.Errorf("cloud %q is built in, and cannot be changed", u.name)
	}
	controller, err := u.scope.controller(u.name)
	if err != nil {
		return err
	}
	if u.file == "" && controller == nil {
		return command.Usagef("nothing to update: give a file with -f, or a controller on cloud %q with -c", u.name)
	}
	cloud, err := u.read()
	if err != nil {
		return err
	}
	added, err := u.catalogue.added()
	if err != nil {
		return err
	}
	// A registered client has a controller, and need not have its cloud.
	_, known := added[u.name]
	if !known && (u.scope.client || controller == nil) {
		return errors.Errorf(`this client has no cloud %q; add it with "muster add-cloud"`, u.name)
	}
	toClient := known && u.file != "" && u.scope.includesClient()
	if controller != nil {
		if err := u.send(ctx, *controller, cloud); err != nil {
			return updateError(err, controller.Name, toClient)
		}
	}
	if !toClient {
		return nil
	}
	if controller == nil {
		defer u.env.Infof("No controller was changed; update one with -c")
	}
	return u.save(cloud)
}

func (u *cloudUpdate) read() (cloudfile.Cloud, error) {
	if u.file == "" {
		return u.catalogue.cloud(u.name)
	}
	return readCloud(u.file, u.name)
}

func (u *cloudUpdate) save(cloud cloudfile.Cloud) error {
	outcome := "is updated"
	err := u.catalogue.changeClouds(func(clouds cloudfile.Clouds) error {
		if reflect.DeepEqual(clouds[u.name], cloud) {
			outcome = "has this definition already"
		}
		clouds[u.name] = cloud
		return nil
	})
	if err == nil {
		u.env.Infof("This client's copy of cloud %q %s", u.name, outcome)
	}
	return err
}

func (u *cloudUpdate) send(ctx context.Context, controller clientstore.Controller, cloud cloudfile.Cloud) error {
	spec, err := regionOf(cloud, u.name, controller.Region)
	if err != nil {
		return err
	}
	spec.Endpoint = u.catalogue.endpoint(cloud.Type, spec)
	conn, err := u.env.Connect(controller)
	if err != nil {
		return err
	}
	defer conn.Close()
	response, err := command.CallWithin(ctx, pluginhost.ListTimeout+command.CallTimeout, conn.Cloud().UpdateCloud, &musterv1.UpdateCloudRequest{
		Cloud: &musterv1.CloudDefinition{
			Name: u.name, Type: cloud.Type, Region: spec.Region,
			Endpoint: spec.Endpoint, CaCertificates: spec.CACertificates, SkipTlsVerify: spec.SkipTLSVerify, Config: spec.Config,
		},
	})
	if err != nil {
		return err
	}
	if response.GetChanged() {
		u.env.Infof("Controller %q now uses the new definition of cloud %q", controller.Name, u.name)
	} else {
		u.env.Infof("Controller %q has this definition of cloud %q already", controller.Name, u.name)
	}
	if keys := response.GetUnappliedKeys(); len(keys) > 0 {
		u.env.Warnf(`only bootstrap reads these keys from a cloud: %s; change them with "muster model-defaults" or "muster controller-config"`,
			strings.Join(keys, ", "))
	}
	// Without the plugin, this client cannot tell which keys there are.
	if description, err := describeProvider(ctx, cloud.Type); err == nil && response.GetChanged() {
		if warning := bootstrap.UnknownKeysWarning(domain.Cloud{Name: domain.CloudName(u.name), Description: description, Spec: spec}); warning != "" {
			u.env.Warnf("%s", warning)
		}
	}
	return saveForKill(u.env, controller, u.name, func(saved *teardown.Cloud) bool {
		spec.Credential = saved.Spec.Credential
		saved.Spec = spec
		return !saved.Delegated
	})
}

// updateError is for a controller that did not take a cloud or a credential.
// toClient says that this client's copy was to be updated too.
func updateError(err error, controller string, toClient bool) error {
	if apierror.Unanswered(err) && toClient {
		return fmt.Errorf("controller %q: %w; --client updates this client alone", controller, err)
	}
	return errors.Annotatef(err, "controller %q", controller)
}

// saveForKill changes a cloud in this client's records of a controller, so that
// kill-controller can reach the cloud without the controller.
func saveForKill(env *command.Env, controller clientstore.Controller, name string, change func(*teardown.Cloud) (save bool)) error {
	resources, err := teardown.Open(env.Store, controller)
	if err != nil {
		return err
	}
	cloud, saved := resources.Clouds[domain.CloudName(name)]
	if !saved || !change(&cloud) {
		return nil
	}
	resources.Clouds[domain.CloudName(name)] = cloud
	return resources.Save()
}

// regionOf returns one region of a cloud as a provider gets it, but with no credential.
func regionOf(cloud cloudfile.Cloud, name, region string) (plugins.Cloud, error) {
	choice, err := cloudfile.Resolve(cloudfile.Clouds{name: cloud}, nil, name+"/"+region, "")
	return choice.Cloud, err
}
