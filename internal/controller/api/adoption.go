package api

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/adoption"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/internal/provision/userdata"
	"github.com/muster-ha/muster/internal/recovery/redirect"
	"github.com/muster-ha/muster/plugins"
)

// AdoptionService makes machines of hosts that are already running.
type AdoptionService struct {
	Store     *store.Store
	Replica   Syncer
	Writer    *Writer
	Clouds    *CloudReader
	Blobs     blobs.Dir
	Contact   *admission.LeaderContact
	Redirects func() redirect.Party
	Clock     clock.Clock
}

// These are shorter than a client's own timeout, so that the client learns what was slow.
const (
	siteListTimeout = 100 * time.Second
	markTimeout     = 90 * time.Second
	// recallTimeout leaves the agents that are slow to answer to the recall worker.
	recallTimeout = 10 * time.Second
)

// parallelMarks keeps a large take-back from flooding its cloud.
const parallelMarks = 16

var adoptionSteps = map[adoption.Step]musterv1.AdoptionStep{
	adoption.Refuse:   musterv1.AdoptionStep_ADOPTION_STEP_REFUSE,
	adoption.None:     musterv1.AdoptionStep_ADOPTION_STEP_NONE,
	adoption.Adopt:    musterv1.AdoptionStep_ADOPTION_STEP_ADOPT,
	adoption.TakeBack: musterv1.AdoptionStep_ADOPTION_STEP_TAKE_BACK,
}

func (s *AdoptionService) PlanAdoption(ctx context.Context, request *musterv1.PlanAdoptionRequest) (*musterv1.PlanAdoptionResponse, error) {
	if len(request.GetHosts())+len(request.GetTags()) == 0 {
		return nil, domain.NotValidf("no host given; name some hosts, or give a tag")
	}
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	plan, _, err := s.planAdoption(ctx, setting, request.GetHosts(), request.GetTags())
	port := setting.Model.Settings(setting.Cluster).SSHPort
	return &musterv1.PlanAdoptionResponse{Adoptions: plan, SshPort: uint32(port)}, err
}

// planAdoption also returns the instances that the plan begins with.
func (s *AdoptionService) planAdoption(ctx context.Context, setting store.ModelContext, hosts, tags []string) ([]*musterv1.Adoption, []plugins.Adoptee, error) {
	all, adopter, err := s.adoptees(ctx, setting, plugins.AdopteeQuery{Names: hosts, Tags: tags})
	if err != nil {
		return nil, nil, err
	}
	chosen, misses := adoption.Select(all, hosts, tags)
	var plan []*musterv1.Adoption
	for _, adoptee := range chosen {
		step, err := store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.Adoption, error) { return planOne(r, setting, adoptee, adopter) })
		if err != nil {
			return nil, nil, err
		}
		if step.GetStep() == musterv1.AdoptionStep_ADOPTION_STEP_ADOPT && step.GetModel() == setting.Model.Name {
			// The plan refuses whatever Adopt would, such as a model that is being destroyed.
			command := store.AdoptInstance{Model: setting.Model.UUID, Instance: adoptee.Instance.ID, Claim: domain.NewClaim()}
			if _, err := writeOrTry(ctx, s.Writer, true, command); domain.IsRefusal(err) {
				step.Step, step.Refusal = musterv1.AdoptionStep_ADOPTION_STEP_REFUSE, err.Error()
			} else if err != nil {
				return nil, nil, err
			}
		}
		plan = append(plan, step)
	}
	for _, miss := range misses {
		if !adopter {
			miss.Reason += "; this cloud cannot adopt, and shows only the cluster's own instances"
		}
		plan = append(plan, &musterv1.Adoption{Step: adoptionSteps[adoption.Refuse], Name: miss.Host, Refusal: miss.Reason})
	}
	return plan, chosen, nil
}

// adoptees returns at least what a query selects. A cloud that cannot adopt may still
// have instances to take back.
func (s *AdoptionService) adoptees(ctx context.Context, setting store.ModelContext, query plugins.AdopteeQuery) (all []plugins.Adoptee, adopter bool, err error) {
	err = s.Clouds.consultWithin(ctx, siteListTimeout, setting.Cloud, func(ctx context.Context, host *pluginhost.Host, info pluginhost.Info) (err error) {
		if adopter = info.Abilities.Adopt; adopter {
			all, err = host.FindAdoptees(ctx, query)
			return err
		}
		own, err := host.List(ctx, setting.Cluster.UUID)
		for _, instance := range own {
			all = append(all, plugins.Adoptee{Instance: instance})
		}
		return err
	})
	return all, adopter, err
}

func planOne(r store.Reader, setting store.ModelContext, adoptee plugins.Adoptee, adopter bool) (_ *musterv1.Adoption, err error) {
	instance := adoptee.Instance
	situation := adoption.Situation{Adoptee: adoptee, Cluster: setting.Cluster, Adopter: adopter}
	if situation.Arches, err = r.Arches(); err != nil {
		return nil, err
	}
	if situation.Tenant, err = r.Tenant(setting.Cloud.Name, instance.ID); err != nil {
		return nil, err
	}
	if _, situation.NoTakingBack = r.PlaceFor(setting.Cloud.Name, instance); situation.NoTakingBack != nil && !domain.IsRefusal(situation.NoTakingBack) {
		return nil, situation.NoTakingBack
	}
	decision, model := adoption.Decide(situation), setting.Model
	if decision.Machine.Model != "" {
		// A claim may outlive its model.
		if model, err = r.Model(decision.Machine.Model); err != nil && !errors.Is(err, errors.NotFound) {
			return nil, err
		}
	}
	addresses := domain.PreferredAddresses(instance, model.Settings(setting.Cluster).DefaultSpace)
	return &musterv1.Adoption{
		Step: adoptionSteps[decision.Step], InstanceId: string(instance.ID), Name: instance.Name, Aliases: adoptee.Aliases,
		Model: model.Name, Machine: string(decision.Machine.ID), Refusal: decision.Refusal, Addresses: lists.Map(addresses, netip.Addr.String),
	}, nil
}

func (s *AdoptionService) Adopt(ctx context.Context, request *musterv1.AdoptRequest) (*musterv1.AdoptResponse, error) {
	if max(len(request.GetInstanceId()), len(request.GetName())) > maxReportedLength {
		return nil, domain.NotValidf("no field may be longer than %d bytes", maxReportedLength)
	}
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	command := store.AdoptInstance{
		Model: setting.Model.UUID, Instance: plugins.InstanceID(request.GetInstanceId()), Name: request.GetName(), Claim: domain.NewClaim(),
	}
	if command.Locked, err = s.bearsForgottenLock(ctx, setting, command.Instance); err != nil {
		return nil, err
	}
	machine, err := write(ctx, s.Writer, command)
	if err != nil {
		return nil, err
	}
	response := &musterv1.AdoptResponse{Machine: string(machine.ID)}
	attempt, err := s.awaitMark(ctx, machine)
	if err != nil || attempt.Phase == domain.Joined {
		return response, err
	}
	params, err := clouds.Ledger{Store: s.Store, Blobs: s.Blobs}.Params(ctx, attempt)
	if err != nil {
		return nil, err
	}
	response.Script, err = userdata.AdoptionScript(params, attempt.Claim)
	return response, err
}

// bearsForgottenLock reports whether an instance bears a lock from before a restore, which its adoption must not lose.
func (s *AdoptionService) bearsForgottenLock(ctx context.Context, setting store.ModelContext, id plugins.InstanceID) (bool, error) {
	recordable, err := store.Read(ctx, s.Store, func(r store.Reader) (bool, error) { return r.HasFormat(2) })
	if err != nil || !recordable || setting.Cluster.Generation <= 1 || id == "" {
		return false, err
	}
	found, _, err := s.adoptees(ctx, setting, plugins.AdopteeQuery{Names: []string{string(id)}})
	adoptee, _ := lists.Find(found, func(a plugins.Adoptee) bool { return a.Instance.ID == id })
	return domain.BearsLock(adoptee.Instance.Mark), err
}

// awaitMark returns a machine's attempt once the leader has marked its instance.
func (s *AdoptionService) awaitMark(ctx context.Context, key domain.MachineKey) (domain.Attempt, error) {
	watch := s.Store.Watch(store.Machine(key))
	defer watch.Close()
	if err := s.Replica.Sync(ctx); err != nil {
		return domain.Attempt{}, err
	}
	lostContact := s.Contact.LostForUser()
	timeout := s.Clock.NewTimer(markTimeout)
	defer timeout.Stop()
	for {
		p, err := store.Read(ctx, s.Store, func(r store.Reader) (domain.Provisioning, error) { return r.Provisioning(key) })
		if err != nil {
			return domain.Attempt{}, err
		}
		attempt, _ := p.Current()
		if p.Machine == nil || p.Machine.Life != domain.Alive {
			return attempt, domain.Conflictf("machine %s has been removed", key.ID)
		}
		why := "the cloud has not answered"
		if p.Machine.Obstacle != nil {
			why = p.Machine.Obstacle.Message
		}
		switch {
		case attempt.Phase.Watched():
			return attempt, nil
		case !attempt.Phase.UnderWay():
			return attempt, domain.Conflictf("machine %s has failed: %s", key.ID, why)
		}
		select {
		case <-watch.Changed():
		case <-timeout.Chan():
			return attempt, domain.Conflictf("machine %s is still waiting to mark it: %s", key.ID, why)
		case <-lostContact:
			return attempt, admission.ErrLostContact
		case <-ctx.Done():
			return attempt, ctx.Err()
		}
	}
}

func (s *AdoptionService) TakeBack(ctx context.Context, request *musterv1.TakeBackRequest) (*musterv1.TakeBackResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	// The marks are read again here, so that no caller can make one up.
	plan, chosen, err := s.planAdoption(ctx, setting, request.GetInstanceIds(), nil)
	if err != nil {
		return nil, err
	}
	command := store.TakeBack{Cloud: setting.Cloud.Name}
	if err := s.protect(ctx, setting.Cloud, plan, chosen); err != nil {
		return nil, err
	}
	var agents []redirect.Target
	for i, adoptee := range chosen {
		switch instance := adoptee.Instance; plan[i].GetStep() {
		case musterv1.AdoptionStep_ADOPTION_STEP_TAKE_BACK:
			command.Instances = append(command.Instances, instance)
			agents = append(agents, redirect.Target{Claim: instance.Mark.Claim, Endpoints: redirect.Endpoints(setting.Cluster, domain.Addresses(instance, ""))})
		case musterv1.AdoptionStep_ADOPTION_STEP_ADOPT:
			plan[i].Step, plan[i].Refusal = adoptionSteps[adoption.Refuse], "it has no record to take back, and must be adopted"
		default:
		}
	}
	if err := s.auditRefusedAdoptions(ctx, plan); err != nil {
		return nil, err
	}
	if len(agents) > 0 {
		if _, err := write(ctx, s.Writer, command); err != nil {
			return nil, err
		}
	}
	controllers, err := store.Read(ctx, s.Store, store.Reader.Controllers)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, recallTimeout)
	defer cancel()
	s.Redirects().SendAll(ctx, agents, controllers.AgentAddresses())
	return &musterv1.TakeBackResponse{Adoptions: plan}, nil
}

func (s *AdoptionService) auditRefusedAdoptions(ctx context.Context, plan []*musterv1.Adoption) error {
	for _, step := range plan {
		if step.GetRefusal() == "" {
			continue
		}
		action := store.AuditAction{Action: "adopt-machine", Details: map[string]string{"instance": cmp.Or(step.GetInstanceId(), step.GetName())}}
		if err := s.Writer.auditRefusal(ctx, action, step.GetRefusal()); err != nil {
			return err
		}
	}
	return nil
}

// protect marks as adopted the instances that a plan takes back, and refuses those
// that it cannot. It comes before their records, since kill-controller reads
// only marks. It needs no leader: such a mark can only prevent a release.
func (s *AdoptionService) protect(ctx context.Context, cloud domain.Cloud, plan []*musterv1.Adoption, chosen []plugins.Adoptee) error {
	return s.Clouds.consultWithin(ctx, markTimeout, cloud, func(ctx context.Context, host *pluginhost.Host, info pluginhost.Info) error {
		var marks errgroup.Group
		marks.SetLimit(parallelMarks)
		for i, adoptee := range chosen {
			id, mark := adoptee.Instance.ID, adoptee.Instance.Mark
			if plan[i].GetStep() != adoptionSteps[adoption.TakeBack] || mark.Tenure == plugins.Adopted {
				continue
			}
			mark.Tenure = plugins.Adopted
			marks.Go(func() error {
				var err error
				if info.Abilities.Adopt {
					_, err = host.Adopt(ctx, id, mark)
				} else {
					err = host.Mark(ctx, id, mark)
				}
				if err != nil {
					plan[i].Step, plan[i].Refusal = adoptionSteps[adoption.Refuse], err.Error()
				}
				return nil
			})
		}
		return marks.Wait()
	})
}
