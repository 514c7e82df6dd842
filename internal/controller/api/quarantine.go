package api

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// QuarantineService keeps bad nodes from being taken.
type QuarantineService struct {
	Store  *store.Store
	Writer *Writer
	Clouds *CloudReader
}

func (s *QuarantineService) QuarantineNodes(ctx context.Context, request *musterv1.QuarantineNodesRequest) (*musterv1.QuarantineNodesResponse, error) {
	cloud, nodes, err := s.findNodes(ctx, request.GetNodes())
	if err != nil {
		return nil, err
	}
	changes, err := s.commit(ctx, cloud, store.QuarantineNodes{Cloud: cloud, Nodes: nodes, Reason: request.GetReason()})
	return &musterv1.QuarantineNodesResponse{Changes: changes}, err
}

func (s *QuarantineService) UnquarantineNodes(ctx context.Context, request *musterv1.UnquarantineNodesRequest) (*musterv1.UnquarantineNodesResponse, error) {
	cloud, nodes, err := s.findNodes(ctx, request.GetNodes())
	if err != nil {
		return nil, err
	}
	changes, err := s.commit(ctx, cloud, store.UnquarantineNodes{Cloud: cloud, Nodes: nodes})
	return &musterv1.UnquarantineNodesResponse{Changes: changes}, err
}

func (s *QuarantineService) commit(ctx context.Context, cloud domain.CloudName, command store.Command[[]store.QuarantineChange]) ([]*musterv1.QuarantineChange, error) {
	changes, err := write(ctx, s.Writer, command)
	if err != nil {
		return nil, err
	}
	return store.Read(ctx, s.Store, func(r store.Reader) (described []*musterv1.QuarantineChange, _ error) {
		for _, change := range changes {
			node, err := describeNode(r, cloud, change.Node)
			if err != nil {
				return nil, err
			}
			described = append(described, &musterv1.QuarantineChange{Node: node, Already: change.Already})
		}
		return described, nil
	})
}

func (s *QuarantineService) ListQuarantines(ctx context.Context, _ *musterv1.ListQuarantinesRequest) (*musterv1.ListQuarantinesResponse, error) {
	return store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.ListQuarantinesResponse, error) {
		flagged, err := r.FlaggedNodes()
		slices.SortStableFunc(flagged, func(a, b domain.Node) int { return cmp.Compare(a.DisplayName(), b.DisplayName()) })
		response := &musterv1.ListQuarantinesResponse{}
		for _, one := range flagged {
			node, err := describeNode(r, one.Cloud, domain.NodeName{ID: one.ID, Name: one.Name})
			if err != nil {
				return nil, err
			}
			q := one.Quarantine
			response.Quarantines = append(response.Quarantines, &musterv1.Quarantine{
				Node: node, Cause: string(q.Cause), Reason: q.Reason, User: string(q.By), Since: timestamppb.New(q.Since), Withheld: q.Withheld,
			})
		}
		return response, err
	})
}

func describeNode(r store.Reader, cloud domain.CloudName, name domain.NodeName) (*musterv1.QuarantineNode, error) {
	node := &musterv1.QuarantineNode{InstanceId: string(name.ID), Name: name.String()}
	tenant, err := r.Tenant(cloud, name.ID)
	current, _ := tenant.Current()
	if err != nil || current.Node() != name.ID || tenant.Machine.Life != domain.Alive {
		return node, err
	}
	model, err := r.Model(tenant.Key.Model)
	node.Model, node.Machine = model.Name, string(tenant.Key.ID)
	return node, err
}
