package usercmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

type registration struct {
	env     *command.Env
	name    string
	replace bool
}

func registerCommand(env *command.Env) *cobra.Command {
	r := &registration{env: env}
	cmd := &cobra.Command{
		Use:   "register [TOKEN]",
		Short: "Join a controller as the user whom a token is for",
		Long: `Join a controller with a token from add-user, reset-user or "musterd reset-admin",
and make it the current one. This client makes its own key, and trusts only the
certificate authority that the token names.

Without TOKEN it is read from standard input, which keeps it out of the shell's
history and the list of processes. Until it is spent, whoever sees it there can
use it.`,
		Example: "  muster register\n  muster register --name prod < token.txt",
	}
	cmd.Flags().StringVar(&r.name, "name", "", "what this client calls the controller (default: its own name)")
	cmd.Flags().BoolVar(&r.replace, "replace", false, "replace this client's certificate for the same controller")
	// The usual error for an extra argument would quote it, and it may be part of the token.
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 {
			return errors.New("give the token as one argument, or on standard input")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		token, err := r.token(cmd.Context(), args)
		if err != nil {
			return err
		}
		invited, err := pki.ParseInvitation(token)
		if err != nil {
			return err
		}
		if err = r.run(cmd.Context(), invited); err != nil && len(args) > 0 {
			env.Warnf(`others may have seen the token among this command's arguments; if it is unspent, register soon, or have an admin withdraw it with "muster reset-user"`)
		}
		return err
	}
	return cmd
}

func (r *registration) token(ctx context.Context, args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	token, err := r.env.ReadToken(ctx)
	if err == nil && token == "" {
		err = command.Usagef("no token given, as an argument or on standard input")
	}
	return token, err
}

// run checks all that it can before it spends the token.
func (r *registration) run(ctx context.Context, invited *musterv1.Invitation) error {
	store, name := r.env.Store, cmp.Or(r.name, invited.GetControllerName())
	known, err := store.Controller(name)
	isNew := errors.Is(err, errors.NotFound)
	switch {
	case isNew:
	case err != nil:
		return err
	case !pki.IsAuthorityOf(known.UUID, pki.InvitationCACert(invited)):
		return errors.Errorf("this client has another controller called %q; choose a name with --name", name)
	case !r.replace:
		return errors.Errorf("this client knows controller %q already, as user %q; add --replace, or keep both with --name", name, known.User)
	}
	// Taking the lock proves that the files can be written.
	if err := store.Locked(func() error { return nil }); err != nil {
		return err
	}
	record, grants, err := r.redeem(ctx, invited)
	if err != nil {
		return err
	}
	if record.Name = name; isNew {
		err = store.Add(record)
	} else {
		err = store.Update(name, func(c *clientstore.Controller) {
			c.User, c.Cert, c.Key, c.Addresses, c.Cached.Access = record.User, record.Cert, record.Key, record.Addresses, record.Cached.Access
			c.CACert, c.Authority = record.CACert, ""
			if len(grants) > 0 && !slices.ContainsFunc(grants, func(g *musterv1.Grant) bool { return g.GetModel() == c.CurrentModel }) {
				c.CurrentModel = record.CurrentModel
			}
		})
	}
	if err != nil {
		return fmt.Errorf(`%w; the token is spent, and an admin can make another with "muster reset-user %s"`, err, record.User)
	}
	r.report(record, grants)
	return store.SetCurrent(name)
}

func (r *registration) report(record clientstore.Controller, grants []*musterv1.Grant) {
	var has []string
	if access := record.Cached.Access; access != string(domain.NoAccess) {
		has = append(has, access+" access")
	}
	for _, grant := range grants {
		has = append(has, fmt.Sprintf("%s access to model %q", describe.ModelAccess(grant.GetAccess()), grant.GetModel()))
	}
	if len(has) == 0 {
		has = append(has, fmt.Sprintf(`no models yet; an admin can run "muster grant %s read|write|admin MODEL"`, record.User))
	}
	r.env.Infof("registered with controller %q as user %q, with %s", record.Name, record.User, strings.Join(has, ", "))
}

func (r *registration) redeem(ctx context.Context, invited *musterv1.Invitation) (record clientstore.Controller, grants []*musterv1.Grant, err error) {
	key, keyPEM, err := pki.NewKey()
	if err != nil {
		return record, nil, err
	}
	request, err := pki.NewRequest(key)
	if err != nil {
		return record, nil, err
	}
	ca := pki.InvitationCACert(invited)
	client, err := api.New(api.Config{Addresses: invited.GetApiAddresses(), CACert: ca, Token: invited.GetSecret(), Logger: r.env.Logger()})
	if err != nil {
		return record, nil, err
	}
	defer client.Close()
	response, err := command.Call(ctx, client.Users().Register, &musterv1.RegisterRequest{CertificateRequest: request})
	if err != nil {
		return record, nil, err
	}
	certificate, err := pki.ParseCertificate(response.GetCertificate())
	if err != nil {
		return record, nil, err
	}
	model := domain.ControllerModelName
	if grants = response.GetUser().GetGrants(); len(grants) > 0 {
		model = grants[0].GetModel()
	}
	identity, err := pki.IdentityOf(certificate)
	return clientstore.Controller{
		UUID: identity.Cluster, Cloud: response.GetCloud(), CloudType: response.GetCloudType(), Region: response.GetRegion(),
		Addresses: client.Addresses(), User: string(identity.User), CACert: ca, Cert: response.GetCertificate(), Key: keyPEM,
		CurrentModel: model, Cached: clientstore.Cached{Access: string(accessNames[response.GetUser().GetAccess()])},
	}, grants, err
}

func unregisterCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unregister CONTROLLER",
		Short: "Make this client forget a controller, which keeps running",
		Long: `Delete this client's key and other files for a controller. The controller, its
machines and its users stay as they are.`,
		Example:           "  muster unregister prod",
		Args:              command.One("controller"),
		ValidArgsFunction: env.CompleteControllers,
	}
	prompt := command.PromptFlag(env, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		record, err := env.Store.Controller(args[0])
		if err != nil {
			return err
		}
		resources, err := teardown.Open(env.Store, record)
		if err != nil {
			return err
		}
		if resources.Stage != teardown.Running {
			return errors.Errorf(`controller %q is partly bootstrapped or partly destroyed, and only this client knows its instances; run "muster destroy-controller %s"`, record.Name, record.Name)
		}
		if len(resources.Clouds) > 0 {
			env.Warnf("this client bootstrapped controller %q; without its files, nobody can run kill-controller", record.Name)
		}
		if err := prompt.Confirm(cmd.Context(), fmt.Sprintf("Forget controller %q, and the key of user %q?", record.Name, record.User)); err != nil {
			return err
		}
		if err := env.Store.Remove(record.Name); err != nil {
			return err
		}
		env.Infof("unregistered controller %q from this client; it keeps running", record.Name)
		return nil
	}
	return cmd
}
