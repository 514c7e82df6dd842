package plugintest

import (
	"context"
	"reflect"
	"slices"

	"github.com/muster-ha/muster/plugins"
)

// expectOnly checks which instances ListOnly shows, and returns them.
func (h *harness) expectOnly(when string, cluster plugins.ClusterID, ids []plugins.InstanceID, want ...plugins.InstanceID) (listed []plugins.Instance) {
	h.Helper()
	listed = fetch(h.plugin, "ListOnly", func(ctx context.Context) ([]plugins.Instance, error) {
		return h.plugin.client.ListOnly(ctx, cluster, ids)
	})
	var got []plugins.InstanceID
	for _, instance := range listed {
		got = append(got, instance.ID)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		h.Fatalf("%s, ListOnly of %q shows %q; want %q", when, ids, got, want)
	}
	return listed
}

func (h *harness) noting(id plugins.InstanceID, mark plugins.Mark, successor plugins.InstanceID) func(context.Context) error {
	return func(ctx context.Context) error { return h.plugin.client.NoteSuccessor(ctx, id, mark, successor) }
}

const noSuchInstance plugins.InstanceID = "nosuchinstance"

func testListOnly(h *harness) {
	claimed := h.marked()
	h.plugin.restart()
	ids := []plugins.InstanceID{claimed.id, noSuchInstance}
	if got, want := h.expectOnly("once it is marked", h.cluster, ids, claimed.id), h.plugin.list(h.cluster); !reflect.DeepEqual(got, want) {
		h.Fatalf("ListOnly shows %+v, and List %+v", got, want)
	}
	h.expectOnly("for another cluster", plugins.ClusterID(newUUID()), ids)
	h.expectOnly("for another instance", h.cluster, ids[1:])
	h.expectOnly("for no instance", h.cluster, nil)
	h.plugin.release(claimed.id, claimed.Mark)
	h.expectOnly("after Release", h.cluster, ids)
}

func testNoteSuccessor(h *harness) {
	claimed, mark := h.recovered()
	h.plugin.mustFail("NoteSuccessor under another claim", plugins.NotFound, h.noting(claimed.id, underAnotherClaim(mark), noSuchInstance))
	h.plugin.mustFail("NoteSuccessor with an older generation", plugins.Fenced, h.noting(claimed.id, claimed.Mark, noSuchInstance))
	later := mark
	later.Generation++
	h.plugin.must("NoteSuccessor", h.noting(claimed.id, later, noSuchInstance))
	h.expectUnstarted(claimed, mark)
}

func testSuccessorsAreListed(h *harness) {
	old := h.marked()
	successor, itsMark := h.recovered()
	ids, note := []plugins.InstanceID{old.id}, old.Mark
	note.Generation = itsMark.Generation
	h.expectOnly("before NoteSuccessor", h.cluster, ids, old.id)
	h.plugin.must("NoteSuccessor", h.noting(old.id, note, successor.id))
	h.plugin.must("NoteSuccessor with a second successor", h.noting(old.id, note, noSuchInstance))
	h.plugin.restart()
	h.expectOnly("after NoteSuccessor", h.cluster, ids, old.id, successor.id)
	h.expectOnly("with the successor named too", h.cluster, append(ids, successor.id), old.id, successor.id)
	h.plugin.release(successor.id, itsMark)
	h.expectOnly("once the successor is released", h.cluster, ids, old.id)
}
