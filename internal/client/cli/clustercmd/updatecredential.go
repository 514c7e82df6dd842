package clustercmd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/cloudfile"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/plugins"
)

// credentialUpdate is one run of update-credential.
type credentialUpdate struct {
	env       *command.Env
	catalogue catalogue
	scope     *cloudScope

	cloud, name, file string
}

func updateCredentialCommand(env *command.Env) *cobra.Command {
	u := &credentialUpdate{env: env, catalogue: catalogue{env}}
	cmd := &cobra.Command{
		Use:     "update-credential CLOUD [NAME]",
		Aliases: []string{"update-credentials"},
		Short:   "Replace a credential on this client and on a controller",
		Long: `Replace a credential with the one in a file, on this client and on the current
controller if it uses that credential. --client or -c updates only that one.
Without -f, the controller gets the credential that this client has.

The controller tries the credential on the cloud first. If the cloud refuses
it, nothing changes.`,
		Example: `  muster update-credential maas -f credentials.yaml
  muster update-credential maas admin -c prod`,
		Args:              cobra.MatchAll(command.Needs("cloud"), command.AtMost(2)),
		ValidArgsFunction: completeClouds(env),
		RunE: func(cmd *cobra.Command, args []string) error {
			u.cloud = args[0]
			if len(args) > 1 {
				u.name = args[1]
			}
			return u.run(cmd.Context())
		},
	}
	u.scope = cloudScopeFlags(env, cmd, "update this client's copy")
	cmd.Flags().StringVarP(&u.file, "file", "f", "", "the credentials.yaml `file` that holds the new credential")
	return cmd
}

func (u *credentialUpdate) run(ctx context.Context) error {
	controller, err := u.scope.controller(u.cloud)
	if err != nil {
		return err
	}
	if controller == nil && !u.scope.client {
		u.env.Infof("No current controller is on cloud %q; update one with -c", u.cloud)
	}
	if u.file == "" && controller == nil {
		return command.Usagef("nothing to update: give a file with -f, or a controller on cloud %q with -c", u.cloud)
	}
	cloudType, err := u.cloudType(controller)
	if err != nil {
		return err
	}
	read, err := readCredentials(ctx, cmp.Or(u.file, u.catalogue.path(credentialsFile)), u.cloud, cloudType, u.name)
	if err != nil {
		return err
	}
	stored, err := u.catalogue.credentials()
	if err != nil {
		return err
	}
	offered := read.ByName
	toClient := u.file != "" && u.scope.includesClient()
	for _, name := range names(offered) {
		if _, known := stored[u.cloud].ByName[name]; toClient && !known {
			return errors.Errorf("this client has no credential %q for cloud %q; add it with add-credential", name, u.cloud)
		}
	}
	if !toClient {
		// A one-time secret is not spent on a credential that nobody would keep.
		maps.DeleteFunc(offered, func(name string, _ plugins.Credential) bool { return name != u.nameFor(*controller) })
	}
	spent := false
	err = u.catalogue.exchange(ctx, u.cloud, cloudType, stored[u.cloud].DefaultRegion, offered, func(string) error {
		spent = true
		return nil
	})
	if err == nil && controller != nil {
		err = u.send(ctx, *controller, offered, toClient)
	}
	if err != nil && spent {
		return fmt.Errorf("%w; the one-time token is spent and the credential that it gave was not saved, so make a new token", err)
	} else if err != nil {
		return err
	}
	if !toClient {
		return nil
	}
	err = u.catalogue.changeCredentials(u.cloud, func(own *cloudfile.CloudCredentials) error {
		maps.Copy(own.ByName, offered)
		return nil
	})
	if err == nil {
		u.env.Infof("This client's copy of %s for cloud %q is updated", strings.Join(names(offered), ", "), u.cloud)
	}
	return err
}

func (u *credentialUpdate) cloudType(controller *clientstore.Controller) (string, error) {
	if controller != nil {
		return controller.CloudType, nil
	}
	cloud, err := u.catalogue.cloud(u.cloud)
	return cloud.Type, err
}

// nameFor is the credential that a controller is to have. Only -c and a name
// move it to another, which may be another account's and not see its nodes.
func (u *credentialUpdate) nameFor(controller clientstore.Controller) string {
	if u.scope.namesController() {
		return cmp.Or(u.name, controller.Credential)
	}
	return controller.Credential
}

// send gives a controller the new form of its credential.
func (u *credentialUpdate) send(ctx context.Context, controller clientstore.Controller, offered map[string]plugins.Credential, optional bool) error {
	name := u.nameFor(controller)
	credential, found := offered[name]
	uses := fmt.Sprintf("credential %q", name)
	if name == "" {
		// Only the client that bootstrapped it was told the name.
		uses = "a credential that this client does not know"
	}
	if !found && optional && !u.scope.namesController() {
		u.env.Infof("Controller %q uses %s, and is left as it is", controller.Name, uses)
		return nil
	} else if !found {
		return errors.Errorf(`controller %q uses %s; to give it another, run "muster update-credential %s NAME -c %s"`,
			controller.Name, uses, u.cloud, controller.Name)
	}
	conn, err := u.env.Connect(controller)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = command.Call(ctx, conn.Cloud().UpdateCredential, &musterv1.UpdateCredentialRequest{
		Cloud: u.cloud, AuthType: credential.AuthType, Attributes: credential.Attributes,
	})
	if err != nil {
		return updateError(err, controller.Name, optional)
	}
	u.env.Infof("Controller %q now uses the new credential %q", controller.Name, name)
	conn.Remember(func(c *clientstore.Controller) { c.Credential = name })
	return saveForKill(u.env, controller, u.cloud, func(saved *teardown.Cloud) bool {
		saved.Credential, saved.Spec.Credential = name, credential
		return true
	})
}
