package teardown

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Drainer has a cluster remove every machine but its started controllers.
type Drainer struct {
	Client *api.Client
	// Models are watched, so that the last removals are seen at once.
	Models []string
	// Hosts holds the hostname of each [RemnantSubject] that has one.
	Hosts map[string]string
	// Force removes machines without waiting for their agents, or for their units' hooks.
	Force    bool
	Progress Progress
}

const (
	// worthWatching is how few machines must remain. A watch describes each change
	// to each, which would slow the removal of thousands.
	worthWatching = 100
	longestRest   = 30 * time.Second
)

// Drain commits the cluster to its end, and returns what it leaves to the client.
func (d Drainer) Drain(ctx context.Context) (*musterv1.DestroyResponse, error) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changed := notify.NewSignal()
	watch := sync.OnceFunc(func() {
		for _, model := range d.Models {
			watchers.Go(func() { signalChanges(ctx, d.Client, model, changed) })
		}
	})
	remaining, forced := map[string]*musterv1.Remnant{}, map[string]bool{}
	var trouble outage
	for {
		began := time.Now()
		reply, err := loop.Call(ctx, CallTimeout, d.Client.Controller().Destroy, &musterv1.DestroyRequest{Force: d.Force})
		switch wasOut, lasting := trouble.observe(err, time.Now()); {
		case ctx.Err() != nil:
			return nil, stillRemaining(context.Cause(ctx), remaining)
		case apierror.Unanswered(err) && !lasting:
			d.Progress.Set("controller", "waiting for it to answer: "+err.Error())
			_ = loop.Pause(ctx, clock.WallClock, time.Second, nil)
			continue
		case err != nil:
			return nil, err
		case wasOut:
			d.Progress.Done("controller", "answers again")
		}
		took := time.Since(began)
		remaining = d.show(remaining, reply.GetRemaining())
		if reply.GetDrained() {
			return reply, nil
		}
		if len(remaining) <= worthWatching {
			watch()
		}
		for subject, remnant := range remaining {
			if d.Force && !forced[subject] {
				forced[subject] = d.force(ctx, subject, remnant)
			}
		}
		if loop.Pause(ctx, clock.WallClock, restAfter(took), nil) != nil || loop.Pause(ctx, clock.WallClock, time.Second, changed) != nil {
			return nil, stillRemaining(context.Cause(ctx), remaining)
		}
	}
}

// outagePatience lets a drain outlast elections and restarts.
const outagePatience = time.Minute

// outage is a run of calls that found no working cluster.
type outage struct{ since time.Time }

// observe takes in how a call ended. It reports whether the one before was part
// of an outage, and whether that has now gone on for too long.
func (o *outage) observe(err error, now time.Time) (wasOut, lasting bool) {
	wasOut = !o.since.IsZero()
	switch {
	case !apierror.Unanswered(err):
		o.since = time.Time{}
	case wasOut:
		lasting = now.Sub(o.since) >= outagePatience
	default:
		o.since = now
	}
	return wasOut, lasting
}

// restAfter leaves most of a controller's time to the removals. Each answer lists
// all that remains, and in a large fleet something has always changed.
func restAfter(answer time.Duration) time.Duration { return min(4*answer, longestRest) }

// force reports whether the cluster gave its answer. A refusal is one: the
// machine may just have gone.
func (d Drainer) force(ctx context.Context, subject string, remnant *musterv1.Remnant) bool {
	_, err := loop.Call(ctx, CallTimeout, d.Client.Machines().RemoveMachines, &musterv1.RemoveMachinesRequest{
		Model: remnant.GetModel(), Machines: []string{remnant.GetMachine()}, Force: true,
	})
	if err != nil && !errors.Is(err, errors.NotFound) {
		d.Progress.Set(subject, "cannot be forced: "+err.Error())
	}
	return !apierror.Unanswered(err)
}

func (d Drainer) show(before map[string]*musterv1.Remnant, remnants []*musterv1.Remnant) map[string]*musterv1.Remnant {
	now := map[string]*musterv1.Remnant{}
	for _, remnant := range remnants {
		now[RemnantSubject(remnant)] = remnant
		d.Progress.Set(RemnantSubject(remnant), d.onHost(RemnantSubject(remnant), cmp.Or(remnant.GetMessage(), "being removed")))
	}
	for _, subject := range slices.Sorted(maps.Keys(before)) {
		if now[subject] == nil {
			d.Progress.Done(subject, d.onHost(subject, "removed"))
		}
	}
	return now
}

func (d Drainer) onHost(subject, state string) string {
	if host := d.Hosts[subject]; host != "" {
		return host + ": " + state
	}
	return state
}

func stillRemaining(cause error, remaining map[string]*musterv1.Remnant) error {
	if len(remaining) == 0 {
		return cause
	}
	subject := slices.Min(slices.Collect(maps.Keys(remaining)))
	state := subject + " remains: " + cmp.Or(remaining[subject].GetMessage(), "being removed")
	if others := len(remaining) - 1; others > 0 {
		state += fmt.Sprintf(" (and %d more)", others)
	}
	return fmt.Errorf("%w while %s", cause, state)
}

// RemnantSubject names a machine that a cluster has yet to remove.
func RemnantSubject(remnant *musterv1.Remnant) string {
	return fmt.Sprintf("machine %s of model %s", remnant.GetMachine(), remnant.GetModel())
}

// signalChanges reports each change to a model's machines until the context ends. It is
// only a hint, so it just watches again after a failure.
func signalChanges(ctx context.Context, client *api.Client, model string, changed notify.Signal) {
	pauses := Polls(time.Second)
	for {
		stream, err := client.Machines().WatchMachines(ctx, &musterv1.WatchMachinesRequest{Model: model})
		if err == nil {
			for stream.Receive() {
				changed.Notify()
			}
			_ = stream.Close()
		}
		if pauses.Wait(ctx) != nil {
			return
		}
	}
}

// Inherit returns the resources once they have taken over what a drained cluster
// holds. Of the earlier claims only those stay that the cluster never knew.
func (r Resources) Inherit(drained *musterv1.DestroyResponse) (Resources, error) {
	r.Stage = Drained
	r.Claims = slices.DeleteFunc(slices.Clone(r.Claims), func(c Claim) bool { return c.Seeded })
	clouds := map[domain.CloudName]Cloud{}
	maps.Copy(clouds, r.Clouds)
	for _, held := range drained.GetInstances() {
		name := domain.CloudName(held.GetCloud())
		cloud := Cloud{Type: held.GetCloudType(), Credential: clouds[name].Credential}
		if json.Unmarshal(drained.GetClouds()[held.GetCloud()], &cloud.Spec) != nil {
			return Resources{}, errors.Errorf("the controller did not say how to reach cloud %q", name)
		}
		if !clouds[name].Delegated {
			clouds[name] = cloud
		}
		r.Generation = max(r.Generation, held.GetGeneration())
		r.Put(ClaimOf(held))
	}
	r.Clouds = clouds
	return r.onlyHosts(r.claimsHost), nil
}

// ClaimOf reads what a cluster says that it holds.
func ClaimOf(held *musterv1.HeldInstance) Claim {
	return Claim{
		Cloud:     domain.CloudName(held.GetCloud()),
		Claim:     plugins.Claim(held.GetClaim()),
		Machine:   domain.MachineKey{Model: domain.ModelUUID(held.GetModelUuid()), ID: domain.MachineID(held.GetMachine())},
		Candidate: plugins.Candidate{ID: held.GetCandidateId()},
		Instance:  plugins.InstanceID(held.GetInstanceId()),
		Name:      held.GetDisplayName(),
		Keep:      held.GetKeep(),
		// Any other is only a claim to look up once more.
		Controller: held.GetInstanceId() != "",
	}
}
