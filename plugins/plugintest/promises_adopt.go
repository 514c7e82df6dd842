package plugintest

import (
	"context"
	"errors"
	"slices"

	"github.com/muster-ha/muster/plugins"
)

// running returns an instance that another cluster has started, to be adopted.
func (h *harness) running() *holding {
	h.Helper()
	theirs := h.prepare()
	theirs.Mark.Cluster = plugins.ClusterID(newUUID())
	h.acquire(theirs)
	h.must("Mark", h.marking(theirs.id, theirs.Mark))
	h.must("Start", h.starting(theirs.id, theirs.Mark, h.newStandIn().files))
	h.must("waiting for the instance to run", func(context.Context) error {
		if h.only(theirs).State != plugins.StateRunning {
			return errors.New("it does not")
		}
		return nil
	})
	return theirs
}

// leave has an instance's cluster give it up, as remove-machine --keep-instance does.
func (h *harness) leave(theirs *holding) {
	h.Helper()
	kept := theirs.Mark
	kept.Keep = true
	h.must("Mark", h.marking(theirs.id, kept))
}

// toAdopt prepares a claim on an instance, and arranges to release that.
func (h *harness) toAdopt(id plugins.InstanceID) *holding {
	held := &holding{id: id, AcquireRequest: plugins.AcquireRequest{
		Mark:      plugins.Mark{Cluster: h.cluster, Generation: generation, Claim: newClaim(), Model: newUUID(), Machine: "0", Tenure: plugins.Adopted},
		Candidate: plugins.Candidate{ID: string(id)},
	}}
	h.Cleanup(func() {
		mark := held.Mark
		mark.Generation, mark.Tenure = newer, plugins.Surrendered
		h.dispose(id, mark)
	})
	return held
}

func (h *harness) adopting(held *holding) func(context.Context) error {
	return func(ctx context.Context) error {
		instance, err := h.client.Adopt(ctx, held.id, held.Mark)
		if err == nil && (instance.ID != held.id || instance.Mark != held.Mark) {
			h.Errorf("Adopt returned %s with mark %+v; want %s with %+v", instance.ID, instance.Mark, held.id, held.Mark)
		}
		return err
	}
}

func (h *harness) adoptee(id plugins.InstanceID) plugins.Adoptee {
	h.Helper()
	var all []plugins.Adoptee
	h.must("Adoptees", func(ctx context.Context) (err error) {
		all, err = h.client.Adoptees(ctx)
		return err
	})
	if i := slices.IndexFunc(all, func(a plugins.Adoptee) bool { return a.Instance.ID == id }); i >= 0 {
		h.expectFound(all[i])
		return all[i]
	}
	return plugins.Adoptee{}
}

// expectFound checks that an adoptee is found by each of its names.
func (h *harness) expectFound(adoptee plugins.Adoptee) {
	h.Helper()
	id := adoptee.Instance.ID
	for _, name := range append([]string{string(id), adoptee.Instance.Name}, adoptee.Aliases...) {
		h.must("FindAdoptees", func(ctx context.Context) error {
			found, err := h.client.FindAdoptees(ctx, plugins.AdopteeQuery{Names: []string{name}})
			if err == nil && name != "" && !slices.ContainsFunc(found, func(a plugins.Adoptee) bool { return a.Instance.ID == id }) {
				h.Errorf("FindAdoptees does not find %s as %q", id, name)
			}
			return err
		})
	}
}

func (h *harness) expectRunning(after string, id plugins.InstanceID, mark plugins.Mark) {
	h.Helper()
	if got := h.adoptee(id); got.Instance.State != plugins.StateRunning || got.Instance.Mark != mark || got.Obstacle != "" {
		h.Fatalf("after %s, Adoptees shows %+v; want %s left running, with mark %+v", after, got, id, mark)
	}
}

func testAdoptRefusals(h *harness) {
	h.configure()
	h.mustFail("Adopt of no instance", plugins.Invalid, h.adopting(h.toAdopt("no-such-instance")))
	theirs := h.running()
	held := h.toAdopt(theirs.id)
	h.mustFail("Adopt of another cluster's instance", plugins.Invalid, h.adopting(held))
	h.expectRunning("a refused Adopt", theirs.id, theirs.Mark)

	h.leave(theirs)
	held.Mark.Generation = newer
	h.must("Adopt", h.adopting(held))
	h.mustFail("Adopt by an older generation", plugins.Fenced, h.adopting(h.toAdopt(theirs.id)))
}

func testAdoptedOutlivesRelease(h *harness) {
	h.configure()
	theirs := h.running()
	h.leave(theirs)
	held := h.toAdopt(theirs.id)
	h.must("Adopt", h.adopting(held))
	h.restart()
	h.must("Adopt, repeated", h.adopting(held))
	if got := h.list(h.cluster); len(got) != 1 || got[0].Mark != held.Mark || h.only(held).Mark != held.Mark {
		h.Fatalf("List shows %+v; want only %s, with mark %+v", got, held.id, held.Mark)
	}

	h.release(theirs.id, theirs.Mark)
	h.expectRunning("Release under the earlier claim", held.id, held.Mark)
	unaware := held.Mark
	unaware.Tenure = plugins.Acquired
	h.must("Mark", h.marking(held.id, unaware))
	h.expectRunning("a Mark with no tenure", held.id, held.Mark)
	h.release(held.id, unaware)
	h.expectGone(held)
	h.expectRunning("Release", held.id, plugins.Mark{})
	h.expectGone(theirs)
	h.release(theirs.id, theirs.Mark)
	h.expectRunning("Release under the earlier claim, once the adoption has ended", held.id, plugins.Mark{})

	again := h.toAdopt(held.id)
	h.must("Adopt, under a new claim", h.adopting(again))
	held.Mark.Tenure = plugins.Surrendered
	h.release(held.id, held.Mark)
	h.expectRunning("a surrender under the earlier claim", again.id, again.Mark)
	again.Mark.Tenure = plugins.Surrendered
	h.release(again.id, again.Mark)
	h.expectGone(again)
	if got := h.adoptee(again.id); got.Instance.State == plugins.StateRunning {
		h.Fatalf("%s was surrendered, yet still runs", again.id)
	}
}

func testAdoptUnderTheSameClaim(h *harness) {
	h.configure()
	acquired := h.running()
	held := *acquired
	held.Mark.Tenure = plugins.Adopted
	successor := h.toAdopt(held.id)
	h.must("Adopt", h.adopting(&held))
	for _, release := range []string{"Release", "Release, repeated"} {
		h.release(held.id, acquired.Mark)
		h.expectRunning(release, held.id, plugins.Mark{})
	}
	h.must("Adopt, under a new claim", h.adopting(successor))
}

func testKeptInsteadOfAdopted(h *harness) {
	h.configure()
	held := h.prepare()
	h.acquire(held)
	h.must("Mark", h.marking(held.id, held.Mark))
	adopted, kept := held.Mark, held.Mark
	adopted.Tenure, kept.Keep = plugins.Adopted, true
	h.mustFail("Start of an adopted instance", plugins.Invalid, h.starting(held.id, adopted, nil))
	h.release(held.id, adopted)
	if got := h.only(held).Mark; got != kept {
		h.Fatalf("after Release, the adopted instance has mark %+v; want %+v", got, kept)
	}
	adopted.Tenure = plugins.Surrendered
	h.release(held.id, adopted)
	h.expectGone(held)
}
