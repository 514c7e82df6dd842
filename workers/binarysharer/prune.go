package binarysharer

import (
	"context"
	stderrors "errors"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// commandGrace is what is left of a charm's grace once an application has taken it up.
// It is for another command that names the same file, and is on its way to the log.
const commandGrace = 30 * time.Second

// use is one application's taking up of a charm or a resource.
type use struct {
	application domain.ApplicationUUID
	revision    domain.Stamp
	file        domain.Digest
}

// needs is what the state names.
type needs struct {
	binaries, charmFiles map[domain.Digest]bool
	uses                 map[use]bool
}

func readNeeds(r store.Reader) (needs, error) {
	binaries, binariesErr := r.Binaries()
	files, filesErr := r.CharmFiles()
	applications, applicationsErr := r.AllApplications()
	n := needs{binaries: map[domain.Digest]bool{}, charmFiles: map[domain.Digest]bool{}, uses: map[use]bool{}}
	for _, binary := range binaries {
		n.binaries[binary.SHA256] = true
	}
	for _, file := range files {
		n.charmFiles[file] = true
	}
	for _, application := range applications {
		for _, file := range application.Charm.Files() {
			n.uses[use{application.UUID, application.Charm.Stamp(), file}] = true
		}
	}
	return n, stderrors.Join(binariesErr, filesErr, applicationsErr)
}

// plan is one pass's changes to the folder.
type plan struct {
	// shorten has the files' new expiries.
	shorten map[domain.Digest]time.Time
	expired []domain.Digest
	// wait is how long it is until the next pass is due.
	wait time.Duration
}

// decide ends a file's grace once the command that it waited for has landed, so that it is
// deleted when the state drops it. Being named is no sign of that for a charm: it may have been
// uploaded again for a second application, while the first is being removed. Only a new use is.
func decide(expiries map[domain.Digest]time.Time, before, needed needs, now time.Time) plan {
	takenUp := map[domain.Digest]bool{}
	for u := range needed.uses {
		takenUp[u.file] = takenUp[u.file] || !before.uses[u]
	}
	p := plan{shorten: map[domain.Digest]time.Time{}, wait: blobs.Grace / 2}
	for file, expiry := range expiries {
		switch {
		case needed.charmFiles[file]:
			if soon := now.Add(commandGrace); takenUp[file] && expiry.After(soon) {
				p.shorten[file] = soon
			}
		case needed.binaries[file]:
			if expiry.After(now) {
				p.shorten[file] = now.Add(-blobs.Grace)
			}
		case expiry.After(now):
			p.wait = min(p.wait, expiry.Sub(now))
		default:
			p.expired = append(p.expired, file)
		}
	}
	return p
}

// keepPruning deletes the files that the state does not name, once their grace is over.
func (w *Worker) keepPruning(ctx context.Context) error {
	watch := w.config.Replica.Store().Watch(store.Settings(), store.CharmFiles())
	defer watch.Close()
	before, err := store.Read(ctx, w.config.Replica.Store(), readNeeds)
	for err == nil {
		var wait time.Duration
		if before, wait, err = w.prune(ctx, before); err == nil {
			err = loop.Pause(ctx, w.config.Clock, wait, watch.Changed())
		}
	}
	return errors.Annotate(err, "pruning binaries")
}

func (w *Worker) prune(ctx context.Context, before needs) (needs, time.Duration, error) {
	state, folder := w.config.Replica.Store(), w.config.Blobs
	expiries, now := folder.Expiries(), w.config.Clock.Now()
	needed, err := store.Read(ctx, state, readNeeds)
	if err != nil {
		return before, 0, err
	}
	next := decide(expiries, before, needed, now)
	if len(next.expired) > 0 {
		// A replica that is behind may not know of a file that is in use.
		if err := w.sync(ctx); err != nil {
			return before, 0, err
		}
		if needed, err = store.Read(ctx, state, readNeeds); err != nil {
			return before, 0, err
		}
		next = decide(expiries, before, needed, now)
	}
	for file, expiry := range next.shorten {
		err = stderrors.Join(err, folder.Shorten(file, expiries[file], expiry))
	}
	for _, file := range next.expired {
		err = stderrors.Join(err, folder.Delete(file, expiries[file]))
	}
	return needed, next.wait, err
}
