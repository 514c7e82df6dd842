package machinecmd

import (
	"context"
	stderrors "errors"
	"fmt"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/cloudtraits"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
)

// addHost is add-machine for a running host.
func (c *addMachine) addHost(ctx context.Context, conn *command.Conn, target manualcloud.Target) error {
	prepared, err := command.Call(ctx, conn.Hosts().PrepareHost, &musterv1.PrepareHostRequest{Model: conn.Model, Target: target.String()})
	if err != nil {
		return err
	}
	host, err := c.ssh.Inspect(ctx, target)
	if err != nil {
		return err
	}
	if err := host.CheckArch(prepared.GetArches()...); err != nil {
		return err
	}
	if c.dryRun {
		return c.reportPlan(conn, []string{}, []describe.Prospect{{Node: target.String()}})
	}
	// No cloud can list the host, so kill-controller needs a record of it.
	if known, err := teardown.SaveHost(c.env.Store, conn.Record, domain.CloudName(prepared.GetCloud()), host.Host); err != nil {
		return err
	} else if !known {
		c.env.Warnf("this client did not bootstrap the controller, so kill-controller will not find %s; destroy-controller will", host.Name)
	}
	if err := host.Authorize(ctx, prepared.GetAuthorizedKey()); err != nil {
		return err
	}
	added, err := command.Call(ctx, conn.Hosts().AddHost, &musterv1.AddHostRequest{Model: conn.Model, Target: target.String(), HostKey: host.Key})
	if err != nil {
		// The machine may exist all the same, by this command or another, and need the key.
		return fmt.Errorf("%w; the cluster's key stays in authorized_keys on %s, and the command is safe to repeat", err, target.Name)
	}
	ids := []string{added.GetMachine()}
	if c.label != "" {
		if _, err = command.Call(ctx, conn.Machines().SetLabel, &musterv1.SetLabelRequest{Model: conn.Model, Machines: ids, Label: c.label}); err != nil {
			err = fmt.Errorf(`machine %s was added without its label: %w; run "muster set-label -m %s %s %[1]s"`, ids[0], err, conn.Model, c.label)
		}
	}
	return stderrors.Join(err, c.report(ctx, conn, ids))
}

// needsHost reports whether a controller has no cloud to take new machines from.
func needsHost(conn *command.Conn) bool {
	return cloudtraits.OfType(conn.Record.CloudType).EnrolledHosts
}
