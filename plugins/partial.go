package plugins

import (
	"context"

	"github.com/muster-ha/muster/plugins/internal/wire"
)

// PartialLister is a provider whose List costs the cloud too much to be repeated
// every few seconds. A running cluster then reads its instances a few at a time,
// and calls List only when it must find instances that it has no record of.
type PartialLister interface {
	Inspector

	// ListOnly returns what List would of the given instances, at a cost that does
	// not depend on how many others there are. It also returns each successor that
	// NoteSuccessor has recorded on them, if List would return it and the note is for a
	// newer generation than that of the instance's own mark.
	// An id that the cloud does not know is no error.
	ListOnly(ctx context.Context, cluster ClusterID, ids []InstanceID) ([]Instance, error)

	// NoteSuccessor notes on an instance that another, its successor, is a
	// controller of the mark's generation. That is how old controllers, which read
	// only their own instances, learn of a recovery or a restore. The instance keeps
	// its mark and any earlier successors. The call fails as Mark does.
	NoteSuccessor(ctx context.Context, id InstanceID, mark Mark, successor InstanceID) error
}

// ListOnly implements [PartialLister].
func (c *Client) ListOnly(ctx context.Context, cluster ClusterID, ids []InstanceID) ([]Instance, error) {
	reply, err := call(ctx, c, c.rpc.ListOnly, &wire.ListOnlyRequest{
		Cluster: string(cluster), Ids: each(ids, func(id InstanceID) string { return string(id) }),
	})
	return each(reply.GetInstances(), decodeInstance), err
}

// NoteSuccessor implements [PartialLister].
func (c *Client) NoteSuccessor(ctx context.Context, id InstanceID, mark Mark, successor InstanceID) error {
	_, err := call(ctx, c, c.rpc.NoteSuccessor, &wire.SuccessorNote{Id: string(id), Mark: encodeMark(mark), Successor: string(successor)})
	return err
}

func (s *server) ListOnly(ctx context.Context, req *wire.ListOnlyRequest) (*wire.InstanceList, error) {
	lister, ok := s.provider.(PartialLister)
	if !ok {
		return nil, Errorf(Invalid, "this cloud lists all of a cluster's instances, or none")
	}
	instances, err := lister.ListOnly(ctx, ClusterID(req.GetCluster()), each(req.GetIds(), func(id string) InstanceID { return InstanceID(id) }))
	return &wire.InstanceList{Instances: each(instances, encodeInstance)}, err
}

func (s *server) NoteSuccessor(ctx context.Context, req *wire.SuccessorNote) (*wire.Empty, error) {
	lister, ok := s.provider.(PartialLister)
	if !ok {
		return nil, Errorf(Invalid, "this cloud does not note successors")
	}
	return &wire.Empty{}, lister.NoteSuccessor(ctx, InstanceID(req.GetId()), decodeMark(req.GetMark()), InstanceID(req.GetSuccessor()))
}
