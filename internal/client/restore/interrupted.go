package restore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/recovery/succession"
	"github.com/muster-ha/muster/plugins"
)

const handoverRecord = "restore"

// handover is saved just before a node is given the state, and deleted when the
// restore ends. If the client is killed in between, it has the only certificate
// that the new controller accepts, unless the client had no record before.
type handover struct {
	Claim      plugins.Claim `json:"claim"`
	Generation uint64        `json:"generation"`
	// Taken and Version say which backup it is, and which release runs it.
	Taken     time.Time `json:"taken"`
	Version   string    `json:"version"`
	Addresses []string  `json:"api-addresses"`
	// Cert and Key are the admin's, in PEM.
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// readHandover returns the zero value unless a restore is unfinished.
func readHandover(store *clientstore.Store, record clientstore.Controller) (saved handover, err error) {
	err = store.ReadRecord(record.Name, handoverRecord, &saved)
	// A record that the restore itself began has the new certificate from the start,
	// so only a controller's answer shows that it got to the end.
	finished := err == nil && saved.Cert == record.Cert && record.Cached.Version != ""
	if finished || errors.Is(err, errors.NotFound) {
		return handover{}, nil
	}
	return saved, err
}

// answersIn reports whether a controller with quorum is where the node was.
func (h handover) answersIn(signs succession.Answered) bool {
	return slices.ContainsFunc(h.Addresses, func(address string) bool { return slices.Contains(signs.WithQuorum, address) })
}

// leftovers returns the claims that earlier restores left, and that hold nothing
// but a copy of a backup. A node that has been at work as a controller may hold
// more, so it is treated like any old controller.
func leftovers(resources teardown.Resources, last handover, recorded []plugins.Claim, listed []plugins.Instance, signs succession.Answered) []teardown.Claim {
	markedOthers := slices.ContainsFunc(listed, func(i plugins.Instance) bool {
		return i.Mark.Claim != last.Claim && i.Mark.Generation >= last.Generation
	})
	worked := markedOthers || last.answersIn(signs) || slices.Contains(recorded, last.Claim)
	return slices.DeleteFunc(slices.Clone(resources.Claims), func(c teardown.Claim) bool {
		if c.Claim == last.Claim {
			return worked
		}
		// The claims saved at any other stage are the cluster's own.
		return c.Seeded || resources.Stage != teardown.Running
	})
}

// planResume makes the plan that of finishing the last restore, if its controller
// is the one that has quorum.
func (r *Restore) planResume(ctx context.Context, resources teardown.Resources, last handover) error {
	claim, saved := lists.Find(resources.Claims, func(c teardown.Claim) bool { return c.Claim == last.Claim })
	if !saved {
		return nil
	}
	admin, err := succession.LoadAdmin(last.Cert, last.Key)
	if err != nil {
		return errors.Annotate(err, "the certificate that an interrupted restore saved")
	}
	client, err := admin.Dial(r.Backup.Secrets.Newest().CACert, last.Addresses...)
	if err != nil {
		return err
	}
	defer client.Close()
	switch _, err := describeCluster(ctx, client); {
	case errors.Is(err, errors.Forbidden):
		return nil
	case err != nil:
		return errors.Annotatef(err, "the controller that an interrupted restore started on %s", claim.Node())
	case !last.Taken.Equal(r.Backup.Taken) || last.Version != r.version():
		return errors.Errorf("an interrupted restore left a controller running on %s, as release %s, from the backup taken at %s; repeat that restore-backup to finish it",
			claim.Node(), last.Version, last.Taken.Format(time.RFC3339))
	}
	r.Resumed, r.admin, r.handover = &claim, admin, last
	r.Cluster.Generation, r.Machine.Key = last.Generation, r.Resumed.Machine
	return nil
}

// resume does what is left once the controller runs.
func (r *Restore) resume(ctx context.Context) (Result, error) {
	file, err := teardown.Open(r.store, r.known)
	if err != nil {
		return Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, teardown.CallTimeout)
	defer cancel()
	load := &payload{Restore: r, file: file}
	if err := load.Await(ctx); err != nil {
		return Result{}, errors.Annotatef(err, "waiting for the agent on %s", r.Resumed.Node())
	}
	return load.finish()
}

// releaseLeftovers gives back the nodes of interrupted restores, and forgets them.
func (r *Restore) releaseLeftovers(ctx context.Context, progress teardown.Progress) error {
	file, err := teardown.Open(r.store, r.known)
	if err != nil {
		return err
	}
	releaser := teardown.Releaser{Resources: file.Resources, File: file, Providers: teardown.Providers{r.cloud.Name: r.provider}, Progress: progress}
	if err := teardown.Failure(releaser.Release(ctx, r.Leftovers)); err != nil {
		return fmt.Errorf("%w; the claim is saved, and the next restore-backup releases it", err)
	}
	for _, claim := range r.Leftovers {
		// The releaser leaves in the file one that turned out to be kept.
		file.Drop(claim.Claim)
		r.accounted[claim.Claim] = true
	}
	if err := file.Save(); err != nil {
		return err
	}
	return r.store.DeleteRecord(r.Name, handoverRecord)
}
