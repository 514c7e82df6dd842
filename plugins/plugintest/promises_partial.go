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
	h.must("ListOnly", func(ctx context.Context) (err error) {
		listed, err = h.client.ListOnly(ctx, cluster, ids)
		return err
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
	return func(ctx context.Context) error { return h.client.NoteSuccessor(ctx, id, mark, successor) }
}

const noSuchInstance plugins.InstanceID = "nosuchinstance"

func testListOnly(h *harness) {
	h.configure()
	held := h.marked()
	h.restart()
	ids := []plugins.InstanceID{held.id, noSuchInstance}
	if got, want := h.expectOnly("once it is marked", h.cluster, ids, held.id), h.list(h.cluster); !reflect.DeepEqual(got, want) {
		h.Fatalf("ListOnly shows %+v, and List %+v", got, want)
	}
	h.expectOnly("for another cluster", plugins.ClusterID(newUUID()), ids)
	h.expectOnly("for another instance", h.cluster, ids[1:])
	h.expectOnly("for no instance", h.cluster, nil)
	h.release(held.id, held.Mark)
	h.expectOnly("after Release", h.cluster, ids)
}

func testNoteSuccessor(h *harness) {
	h.configure()
	held, mark := h.recovered()
	h.mustFail("NoteSuccessor under another claim", plugins.NotFound, h.noting(held.id, underAnotherClaim(mark), noSuchInstance))
	h.mustFail("NoteSuccessor with an older generation", plugins.Fenced, h.noting(held.id, held.Mark, noSuchInstance))
	later := mark
	later.Generation++
	h.must("NoteSuccessor", h.noting(held.id, later, noSuchInstance))
	h.expectHeld(held, mark)
}

func testSuccessorsAreListed(h *harness) {
	h.configure()
	old := h.marked()
	successor, itsMark := h.recovered()
	ids, note := []plugins.InstanceID{old.id}, old.Mark
	note.Generation = itsMark.Generation
	h.expectOnly("before NoteSuccessor", h.cluster, ids, old.id)
	h.must("NoteSuccessor", h.noting(old.id, note, successor.id))
	h.must("NoteSuccessor with a second successor", h.noting(old.id, note, noSuchInstance))
	h.restart()
	h.expectOnly("after NoteSuccessor", h.cluster, ids, old.id, successor.id)
	h.expectOnly("with the successor named too", h.cluster, append(ids, successor.id), old.id, successor.id)
	h.release(successor.id, itsMark)
	h.expectOnly("once the successor is released", h.cluster, ids, old.id)
}
