// Package identity keeps the machine's role, certificate and controller
// addresses current in its config file. Other workers follow that file, so a
// controller comes up from it even when no other can be reached.
package identity

import (
	"cmp"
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
)

const (
	callTimeout = time.Minute
	// resync notices a jump of the wall clock, or that a damaged replica may now rejoin.
	resync = time.Minute
)

// Config is what the worker needs.
type Config struct {
	// Agent is the config file that the worker keeps current.
	Agent *agentconfig.Live
	// Client renews the certificate, and downloads a new controller's binaries.
	Client *api.Client
	// Assignment returns the latest assignment, or nil, and a channel that closes at the next.
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	// Clock says when the certificate is due for renewal.
	Clock clock.Clock
	// Logger records renewals, and each replica that is set aside.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Agent == nil:
		return errors.NotValidf("nil Agent")
	case c.Client == nil:
		return errors.NotValidf("nil Client")
	case c.Assignment == nil:
		return errors.NotValidf("nil Assignment")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on every machine. It ends with agentconfig.ErrRemoved when told
// that the machine is gone.
type Worker struct {
	loop.Worker
	config Config
	dir    agentconfig.Dir
	// failedRenewals counts the tries in a row to renew an expired certificate.
	failedRenewals int
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config, dir: config.Agent.Dir()}
	return w, w.Start("identity", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	for {
		assignment, changed := w.config.Assignment()
		_, damaged := w.config.Agent.Damaged(w.runningMember())
		// An expired certificate gets no assignment, so its renewal cannot wait for one.
		if usable := assignment.GetRemoved() || w.renewIfExpired(ctx); usable && assignment != nil {
			// A refusal means that the machine has changed, and a new assignment is on its way.
			err := w.follow(ctx, assignment)
			if err == nil {
				err = w.confirmAuthority(ctx, assignment)
			}
			if err != nil && !errors.Is(err, apierror.Conflict) {
				return errors.Annotate(err, "applying the machine's assignment")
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
			return errors.Annotate(err, "erasing the files of a former controller")
		}
		return w.certify(ctx, assignment, "")
	case assignment.GetLife() != musterv1.Life_LIFE_ALIVE || assignment.GetReportedVersion() == "":
		return nil
	}
	// The binaries come first, so that every member is able to lead.
	if err := w.fetchBinaries(ctx, role.GetBinaries()); err != nil {
		return err
	}
	if w.runningMember() == "" {
		w.fetchCharms(ctx)
	}
	member, err := w.chooseMember(ctx)
	if err != nil {
		return errors.Trace(err)
	}
	err = w.certify(ctx, assignment, member)
	if errors.Is(err, errors.NotValid) {
		// The replica is from an earlier time as a controller, which ended while this machine was off.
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
	return errors.Trace(cmp.Or(err, saveErr))
}

const downloadTimeout = 10 * time.Minute

// fetchCharms gives a new controller the charms and resources before it can get a vote. One that
// no controller can supply must not keep the cluster from growing, so binary-sharer tries again later.
func (w *Worker) fetchCharms(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	if err := w.dir.Blobs().DownloadCharms(ctx, w.config.Client); err != nil {
		w.config.Logger.WarnContext(ctx, "this controller is joining without every charm and resource, and will fetch the rest later", "error", err)
	}
}

// fetchBinaries gets from other controllers those binaries that this one lacks.
func (w *Worker) fetchBinaries(ctx context.Context, digests []string) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	stored, addedOwnBinary := w.dir.Blobs(), false
	for _, text := range digests {
		digest, err := domain.ParseDigest(text)
		if err != nil {
			return err
		}
		if !stored.Has(digest) && !addedOwnBinary {
			addedOwnBinary = true
			if _, err := stored.Adopt(w.dir.Binary()); err != nil {
				w.config.Logger.DebugContext(ctx, "the agent's own binary cannot be shared", "error", err)
			}
		}
		if stored.Has(digest) {
			continue
		}
		if err := stored.Download(ctx, w.config.Client, digest); err != nil {
			return errors.Annotatef(err, "fetching binary %s", digest)
		}
	}
	return nil
}
