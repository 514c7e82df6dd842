package authoritycmd

import (
	"context"
	"fmt"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

const recheck = 500 * time.Millisecond

type rotation struct {
	env                   *command.Env
	prompt                *command.Prompt
	force, noWait, status bool
	timeout               time.Duration
}

func rotateCommand(env *command.Env) *cobra.Command {
	r := &rotation{env: env}
	cmd := &cobra.Command{
		Use:   "rotate-ca",
		Short: "Replace the CA and the token key, with no outage",
		Long: `Replace the controller's certificate authority and the key that signs its tokens,
after a stolen disk or backup, or when an admin has left. Afterwards every old
certificate and token is refused.

First remove any machine whose disk was stolen, and any user who has left.
Their own keys are on record, and would move to the new CA with the rest.

Machines move by themselves, and a user's client moves at its next command. The
rotation waits for all of them, and says for whom. With --force it finishes
without the machines that are down or have yet to start, and the users who have
not connected. It names them, and says how each gets back in.

The controllers carry on if this command is stopped. While a rotation is under
way, running the command again follows it, and does not start another.`,
		Example: "  muster rotate-ca\n  muster rotate-ca --status\n  muster rotate-ca --force",
		Args:    command.AtMost(0),
	}
	r.prompt = command.PromptFlag(env, cmd)
	cmd.Flags().BoolVar(&r.force, "force", false, "finish without the machines and users that are absent, and leave them behind")
	cmd.Flags().BoolVar(&r.noWait, "no-wait", false, "return once the rotation has begun")
	cmd.Flags().BoolVar(&r.status, "status", false, "only say how far the latest rotation has come")
	cmd.Flags().DurationVar(&r.timeout, "timeout", time.Hour, "how long to follow the rotation")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case r.timeout <= 0:
			return command.Usagef("--timeout must be more than zero")
		case r.status && (r.force || r.noWait):
			return command.Usagef("--status changes nothing, so it cannot be used with --force or --no-wait")
		}
		return nil
	}
	cmd.RunE = command.ControllerFlag(env, cmd).Connected(r.run)
	return cmd
}

func read(ctx context.Context, conn *command.Conn) (*musterv1.GetRotationResponse, error) {
	latest, err := command.Call(ctx, conn.Authority().GetRotation, &musterv1.GetRotationRequest{})
	if errors.Is(err, errors.NotImplemented) {
		return nil, errors.New(`this controller's release cannot replace its CA; run "muster upgrade-controller", and then "muster upgrade-model" for each model`)
	}
	return latest, err
}

func (r *rotation) run(ctx context.Context, conn *command.Conn, _ []string) error {
	latest, err := read(ctx, conn)
	switch {
	case err != nil:
		return err
	case r.status:
		return command.WriteLines(r.env.Stdout, describe(latest)...)
	case !underWay(latest):
		err = r.begin(ctx, conn)
	case r.force:
		err = r.finishWithout(ctx, conn, latest)
	default:
		r.env.Infof("a rotation has been under way since %s; no other was started", latest.GetBegan().AsTime().Format(time.RFC3339))
	}
	if err != nil {
		return err
	}
	return r.follow(ctx, conn)
}

func (r *rotation) begin(ctx context.Context, conn *command.Conn) error {
	plan, err := command.Call(ctx, conn.Authority().RotateCA, &musterv1.RotateCARequest{DryRun: true, Force: r.force})
	if err != nil {
		return err
	}
	for _, line := range describePlan(plan, r.force) {
		r.prompt.Explainf("%s", line)
	}
	if err := r.prompt.Confirm(ctx, fmt.Sprintf("Replace the CA of controller %q?", conn.Record.Name)); err != nil {
		return err
	}
	order, err := command.Call(ctx, conn.Authority().RotateCA, &musterv1.RotateCARequest{Force: r.force})
	if err == nil && !order.GetBegan() {
		r.env.Infof("another admin has just begun a rotation; no other was started")
	}
	return err
}

func (r *rotation) finishWithout(ctx context.Context, conn *command.Conn, latest *musterv1.GetRotationResponse) error {
	absent := lists.Filter(latest.GetAwaited(), func(h *musterv1.CertificateHolder) bool {
		return h.GetDown() || h.GetPending() || h.GetUser() != "" && h.GetUser() != conn.Record.User
	})
	if len(absent) > 0 {
		r.prompt.Explainf("These will be left behind, unless they connect first: %s.", names(absent, len(absent)))
	}
	if err := r.prompt.Confirm(ctx, fmt.Sprintf("Finish the rotation of controller %q without whoever is absent?", conn.Record.Name)); err != nil {
		return err
	}
	_, err := command.Call(ctx, conn.Authority().RotateCA, &musterv1.RotateCARequest{Force: true, Follows: latest.GetId()})
	return err
}

// follow returns when the rotation has finished. With --no-wait it returns once this client has
// moved, so that the rotation need not wait for it.
func (r *rotation) follow(parent context.Context, conn *command.Conn) error {
	ctx, cancel := context.WithTimeout(parent, r.timeout)
	defer cancel()
	progress := r.env.StartProgress()
	defer progress.Close()
	state := "the controller has not answered"
	for again := true; again; again = command.Pause(ctx, recheck) {
		latest, err := read(ctx, conn)
		if err == nil {
			err = conn.ConfirmAuthority(ctx)
		}
		switch {
		case ctx.Err() != nil:
		case api.IsNoQuorum(err):
			progress.Set("", command.Message(err))
		case err != nil:
			return fmt.Errorf(`%w; the rotation goes on, and "muster rotate-ca --status" shows it`, err)
		case !underWay(latest):
			progress.Done("", "the old CA has been dropped")
			progress.Close()
			return r.finished(ctx, conn, latest)
		default:
			state = waiting(latest)
			progress.Set("", state)
			if r.noWait && conn.HasCertificateOf(latest.GetId()) {
				return nil
			}
		}
	}
	if parent.Err() != nil {
		return errors.New(`interrupted; the rotation goes on, and "muster rotate-ca --status" shows it`)
	}
	return errors.Errorf(`timed out after %s: %s; the rotation goes on, and "muster rotate-ca --force" finishes it without whoever is absent`, r.timeout, state)
}

func (r *rotation) finished(ctx context.Context, conn *command.Conn, latest *musterv1.GetRotationResponse) error {
	// The last reply's header may have been from just before the end, and this client must stop trusting the old CA.
	if _, err := conn.RenewCertificate(ctx); err != nil {
		r.env.Warnf("this client will drop the old CA at its next command: %s", command.Message(err))
	}
	if err := command.WriteLines(r.env.Stdout, describe(latest)...); err != nil {
		return err
	}
	r.env.Infof(`Next: run "muster create-backup", since older backups hold the old CA, and "muster export-certificate" again for Prometheus and scripts.`)
	r.env.Infof(`A thief still has the cloud's credential ("muster update-credential"), the cluster's SSH key, and every secret and config value.`)
	return nil
}
