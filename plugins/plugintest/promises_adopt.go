package plugintest

import (
	"context"
	"errors"
	"slices"

	"github.com/muster-ha/muster/plugins"
)

// running returns an instance that another cluster has started, to be adopted.
func (h *harness) running() *attempt {
	h.Helper()
	theirs := h.prepare()
	theirs.Mark.Cluster = plugins.ClusterID(newUUID())
	h.acquire(theirs)
	h.plugin.mark(theirs.id, theirs.Mark)
	h.plugin.must("Start", h.starting(theirs.id, theirs.Mark, h.newFakeAgent().files))
	h.plugin.must("waiting for the instance to run", func(context.Context) error {
		if h.only(theirs).State != plugins.StateRunning {
			return errors.New("it does not")
		}
		return nil
	})
	return theirs
}

// leave has an instance's cluster give it up, as remove-machine --keep-instance does.
func (h *harness) leave(theirs *attempt) {
	h.Helper()
	kept := theirs.Mark
	kept.Keep = true
	h.plugin.mark(theirs.id, kept)
}

// toAdopt prepares a claim on an instance, and arranges to release that.
func (h *harness) toAdopt(id plugins.InstanceID) *attempt {
	claimed := &attempt{id: id, AcquireRequest: plugins.AcquireRequest{
		Mark:      plugins.Mark{Cluster: h.cluster, Generation: generation, Claim: newClaim(), Model: newUUID(), Machine: "0", Tenure: plugins.Adopted},
		Candidate: plugins.Candidate{ID: string(id)},
	}}
	h.Cleanup(func() {
		mark := claimed.Mark
		mark.Generation, mark.Tenure = newer, plugins.Surrendered
		h.plugin.dispose(id, mark)
	})
	return claimed
}

func (h *harness) adopting(claimed *attempt) func(context.Context) error {
	return func(ctx context.Context) error {
		instance, err := h.plugin.client.Adopt(ctx, claimed.id, claimed.Mark)
		if err == nil && (instance.ID != claimed.id || instance.Mark != claimed.Mark) {
			h.Errorf("Adopt returned %s with mark %+v; want %s with %+v", instance.ID, instance.Mark, claimed.id, claimed.Mark)
		}
		return err
	}
}

func (h *harness) adoptee(id plugins.InstanceID) plugins.Adoptee {
	h.Helper()
	all := fetch(h.plugin, "Adoptees", h.plugin.client.Adoptees)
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
		h.plugin.must("FindAdoptees", func(ctx context.Context) error {
			found, err := h.plugin.client.FindAdoptees(ctx, plugins.AdopteeQuery{Names: []string{name}})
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
	h.plugin.mustFail("Adopt of no instance", plugins.Invalid, h.adopting(h.toAdopt("no-such-instance")))
	theirs := h.running()
	claimed := h.toAdopt(theirs.id)
	h.plugin.mustFail("Adopt of another cluster's instance", plugins.Invalid, h.adopting(claimed))
	h.expectRunning("a refused Adopt", theirs.id, theirs.Mark)

	h.leave(theirs)
	claimed.Mark.Generation = newer
	h.plugin.must("Adopt", h.adopting(claimed))
	h.plugin.mustFail("Adopt by an older generation", plugins.Fenced, h.adopting(h.toAdopt(theirs.id)))
}

func testAdoptedOutlivesRelease(h *harness) {
	theirs := h.running()
	h.leave(theirs)
	claimed := h.toAdopt(theirs.id)
	h.plugin.must("Adopt", h.adopting(claimed))
	h.plugin.restart()
	h.plugin.must("Adopt, repeated", h.adopting(claimed))
	if got := h.plugin.list(h.cluster); len(got) != 1 || got[0].Mark != claimed.Mark || h.only(claimed).Mark != claimed.Mark {
		h.Fatalf("List shows %+v; want only %s, with mark %+v", got, claimed.id, claimed.Mark)
	}

	h.plugin.release(theirs.id, theirs.Mark)
	h.expectRunning("Release under the earlier claim", claimed.id, claimed.Mark)
	unaware := claimed.Mark
	unaware.Tenure = plugins.Acquired
	h.plugin.mark(claimed.id, unaware)
	h.expectRunning("a Mark with no tenure", claimed.id, claimed.Mark)
	h.plugin.release(claimed.id, unaware)
	h.expectGone(claimed)
	h.expectRunning("Release", claimed.id, plugins.Mark{})
	h.expectGone(theirs)
	h.plugin.release(theirs.id, theirs.Mark)
	h.expectRunning("Release under the earlier claim, once the adoption has ended", claimed.id, plugins.Mark{})

	again := h.toAdopt(claimed.id)
	h.plugin.must("Adopt, under a new claim", h.adopting(again))
	claimed.Mark.Tenure = plugins.Surrendered
	h.plugin.release(claimed.id, claimed.Mark)
	h.expectRunning("a surrender under the earlier claim", again.id, again.Mark)
	again.Mark.Tenure = plugins.Surrendered
	h.plugin.release(again.id, again.Mark)
	h.expectGone(again)
	if got := h.adoptee(again.id); got.Instance.State == plugins.StateRunning {
		h.Fatalf("%s was surrendered, yet still runs", again.id)
	}
}

func testAdoptUnderTheSameClaim(h *harness) {
	acquired := h.running()
	claimed := *acquired
	claimed.Mark.Tenure = plugins.Adopted
	successor := h.toAdopt(claimed.id)
	h.plugin.must("Adopt", h.adopting(&claimed))
	for _, release := range []string{"Release", "Release, repeated"} {
		h.plugin.release(claimed.id, acquired.Mark)
		h.expectRunning(release, claimed.id, plugins.Mark{})
	}
	h.plugin.must("Adopt, under a new claim", h.adopting(successor))
}

func testKeptInsteadOfAdopted(h *harness) {
	claimed := h.marked()
	adopted, kept := claimed.Mark, claimed.Mark
	adopted.Tenure, kept.Keep = plugins.Adopted, true
	h.plugin.mustFail("Start of an adopted instance", plugins.Invalid, h.starting(claimed.id, adopted, nil))
	h.plugin.release(claimed.id, adopted)
	if got := h.only(claimed).Mark; got != kept {
		h.Fatalf("after Release, the adopted instance has mark %+v; want %+v", got, kept)
	}
	adopted.Tenure = plugins.Surrendered
	h.plugin.release(claimed.id, adopted)
	h.expectGone(claimed)
}
