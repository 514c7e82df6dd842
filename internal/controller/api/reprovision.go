package api

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// reinstallChecks is how many machines the cloud is asked about at once.
const reinstallChecks = 4

// planReprovision gives a command its options, and refuses it if the cloud can tell that a machine would not
// come back. The response is that of a dry run.
func (s *OperationService) planReprovision(ctx context.Context, request *musterv1.StartRollingRequest, command *store.StartRolling) (*musterv1.StartRollingResponse, error) {
	base, err := constraints.ParseBase(request.GetReprovision().GetBase())
	if err != nil {
		return nil, invalid(err)
	}
	command.NewNode, command.Base = request.GetReprovision().GetNewNode(), base
	command.Pace.Timeout = cmp.Or(request.GetTimeout().AsDuration(), domain.DefaultReprovisionTimeout)
	tried, err := writeOrTry(ctx, s.Writer, true, *command)
	if err != nil {
		return nil, err
	}
	if tried.Repeated {
		operation, err := store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.Operation, error) {
			return readOperation(r, command.Model, tried.Operation)
		})
		return &musterv1.StartRollingResponse{Operation: operation, Repeated: true}, err
	}
	plans, err := store.Read(ctx, s.Store, func(r store.Reader) ([]store.Reinstallation, error) {
		return r.Reinstallations(*command, s.Writer.Clock.Now())
	})
	if err != nil {
		return nil, err
	}
	prospects, err := s.Clouds.checkComeBack(ctx, lists.Filter(plans, func(plan store.Reinstallation) bool { return !plan.Wiped.Key.ID.IsContainer() }))
	return &musterv1.StartRollingResponse{Reinstallations: lists.Map(plans, func(plan store.Reinstallation) *musterv1.Reinstallation {
		order := plan.Wiped.Reprovisioning
		return &musterv1.Reinstallation{
			Machine: string(plan.Wiped.Key.ID), Node: cmp.Or(plan.Attempt.NodeName(), order.From.Name), Controller: plan.Wiped.Controller != nil,
			Containers: domain.Strings(plan.Containers), Units: domain.Strings(plan.Units), Base: constraints.FormatBase(plan.Wiped.Base),
			SameNode: order.SameNode() != "", Prospect: prospects[plan.Wiped.Key.ID],
		}
	})}, err
}

// checkComeBack asks the cloud about machines of one model that are to be wiped. It
// returns the nodes that those which are to move would take now.
func (c *CloudReader) checkComeBack(ctx context.Context, plans []store.Reinstallation) (map[domain.MachineID]*musterv1.Prospect, error) {
	if len(plans) == 0 {
		return nil, nil
	}
	if err := c.checkReinstalls(ctx, plans); err != nil {
		return nil, err
	}
	machines := lists.Map(plans, func(plan store.Reinstallation) domain.Machine { return plan.Wiped })
	prospects, err := c.prospects(ctx, lists.Filter(machines, func(m domain.Machine) bool { return m.Reprovisioning.NewNode }))
	byID := map[domain.MachineID]*musterv1.Prospect{}
	for _, prospect := range prospects {
		if prospect.GetShortfall() != "" {
			return nil, domain.Conflictf("cannot reprovision machine %s: there is no other node for it: %s. Nothing was wiped; free a node, or leave out --new-node",
				prospect.GetMachine(), prospect.GetShortfall())
		}
		byID[domain.MachineID(prospect.GetMachine())] = prospect
	}
	return byID, err
}

func (c *CloudReader) checkReinstalls(ctx context.Context, plans []store.Reinstallation) error {
	requests := make([]plugins.ReinstallRequest, len(plans))
	cloud, err := store.Read(ctx, c.Store, func(r store.Reader) (domain.Cloud, error) {
		for i, plan := range plans {
			job, err := clouds.JobFor(r, domain.Provisioning{Key: plan.Wiped.Key, Machine: &plan.Wiped})
			if err != nil {
				return domain.Cloud{}, err
			}
			requests[i] = plugins.ReinstallRequest{Instance: plan.Attempt.Instance.ID, Claim: plan.Attempt.Claim, Spec: job.Spec}
		}
		return r.Cloud(plans[0].Wiped.Cloud)
	})
	if err != nil {
		return err
	}
	refusals := make([]error, len(plans))
	// A cloud that cannot be reached could not install a machine either, whether or not its plugin has the call.
	err = c.consultWithin(ctx, siteListTimeout, cloud, func(ctx context.Context, host *pluginhost.Host, info pluginhost.Info) error {
		if !info.Abilities.CheckReinstall {
			return nil
		}
		checks, ctx := errgroup.WithContext(ctx)
		checks.SetLimit(reinstallChecks)
		for i, request := range requests {
			checks.Go(func() error {
				err := host.CheckReinstall(ctx, request)
				if plugins.KindOf(err) == plugins.Invalid {
					refusals[i], err = domain.Conflictf("cannot reprovision machine %s: %v. Nothing was wiped", plans[i].Wiped.Key.ID, err), nil
				}
				return err
			})
		}
		return checks.Wait()
	})
	return cmp.Or(cmp.Or(refusals...), err)
}
