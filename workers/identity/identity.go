// Package identity keeps the machine's role, certificate and controller
// addresses current in its config file. Other workers follow that file, so a
// controller comes up from it even when no other can be reached.
package identity

import (
	"context"
	stderrors "errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
)

const (
	callTimeout = time.Minute
	// resync catches a step of the wall clock, and a damaged replica that may rejoin at last.
	resync = time.Minute
	// overduePause paces renewal while the certificate is due.
	overduePause = time.Second
)

// Config is what the worker needs.
type Config struct {
	Agent      *agentconfig.Live
	Client     *api.Client
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	Clock      clock.Clock
	Logger     *slog.Logger
}

// Worker runs on every machine. It ends with agentconfig.ErrRemoved when told
// that the machine is gone.
type Worker struct {
	loop.Worker
	config Config
	dir    agentconfig.Dir
	// revivalPause grows while an expired certificate cannot be renewed.
	revivalPause time.Duration
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	w := &Worker{config: config, dir: config.Agent.Dir()}
	return w, w.Start("identity", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	for {
		assignment, changed := w.config.Assignment()
		_, damaged := w.config.Agent.Damaged(w.runningMember())
		// An expired certificate gets no assignment, so its renewal cannot wait for one.
		if usable := assignment.GetRemoved() || w.revive(ctx); usable && assignment != nil {
			// A refusal means that the machine has changed, and news of it is on its way.
			if err := w.follow(ctx, assignment); err != nil && !errors.Is(err, apierror.Conflict) {
				return err
			}
		}
		select {
		case <-changed:
		case <-damaged:
		case <-w.config.Clock.After(w.untilDue()):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *Worker) follow(ctx context.Context, assignment *musterv1.AttachResponse) error {
	if assignment.GetRemoved() {
		return stderrors.Join(w.config.Agent.MarkRemoved(), agentconfig.ErrRemoved)
	}
	if ready, err := w.keepEarlierState(ctx, assignment); !ready || err != nil {
		return err
	}
	if err := w.record(assignment); err != nil {
		return err
	}
	role := assignment.GetController()
	switch {
	case role == nil:
		if err := w.dir.EraseController(); err != nil {
			return err
		}
		return w.certify(ctx, assignment, "")
	case assignment.GetLife() != musterv1.Life_LIFE_ALIVE || assignment.GetReportedVersion() == "":
		return nil
	}
	// The binaries come first, so that every member is able to lead.
	if err := w.fetchBinaries(ctx, role.GetBinaries()); err != nil {
		return err
	}
	member, err := w.chooseMember(ctx)
	if err != nil {
		return err
	}
	err = w.certify(ctx, assignment, member)
	if errors.Is(err, errors.NotValid) {
		// The replica is from an earlier tenure, which ended while this machine was off.
		// That was in this generation, so the cluster has all that the replica does.
		return stderrors.Join(fmt.Errorf("discarding an old replica: %w", err), os.RemoveAll(w.dir.Replica()))
	}
	if err != nil {
		return err
	}
	return w.record(assignment)
}

// record writes what the assignment says to the config file.
func (w *Worker) record(assignment *musterv1.AttachResponse) error {
	var err error
	saveErr := w.config.Agent.Update(func(config *agentconfig.Config) {
		var next agentconfig.Config
		if next, err = Configure(*config, assignment); err == nil {
			*config = next
		}
	})
	return stderrors.Join(err, saveErr)
}

// certify gets a new certificate if the present one is due, or is not for
// this member and generation.
func (w *Worker) certify(ctx context.Context, assignment *musterv1.AttachResponse, member domain.MemberID) error {
	certificate, err := pki.ParseCertificate(w.config.Agent.Get().Certificate)
	if err != nil {
		return err
	}
	holds, err := pki.IdentityOf(certificate)
	if err != nil {
		return err
	}
	current := holds.Member == member && string(member) == assignment.GetController().GetMember() &&
		holds.Generation == assignment.GetGeneration() && w.config.Clock.Now().Before(pki.RenewAt(certificate)) &&
		!pki.Outlives(certificate, assignment.GetCertificateLifetime().AsDuration())
	if current {
		return nil
	}
	return w.renew(ctx, member)
}

func (w *Worker) renew(ctx context.Context, member domain.MemberID) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// Idle connections would go on showing the old certificate.
	defer w.config.Client.Close()
	renewed, err := w.config.Client.Agent().Renew(ctx, &musterv1.RenewRequest{Member: string(member)})
	if err != nil {
		return errors.Annotate(err, "renewing the certificate")
	}
	w.config.Logger.InfoContext(ctx, "renewed the certificate", "member", member)
	return w.config.Agent.Update(func(config *agentconfig.Config) { config.Certificate = renewed.GetCertificate() })
}
