package api

import (
	"cmp"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/controller/unitfeed"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

func (s *AgentStreams) assignmentOf(r store.Reader, agent pki.Identity, runs string) (*musterv1.AttachResponse, error) {
	machine, removed, err := machineOf(r, agent)
	if removed || err != nil {
		return &musterv1.AttachResponse{Removed: removed}, err
	}
	shared, err := s.shared.of(r, machine.Key.Model)
	if err != nil {
		return nil, err
	}
	controllers := shared.controllers
	assignment := &musterv1.AttachResponse{
		Life:                 status.Life(machine.Life),
		ApiAddresses:         shared.addresses,
		CertificateLifetime:  durationpb.New(shared.certificateLifetime),
		Generation:           controllers.Cluster.Generation,
		LoggingConfig:        shared.loggingConfig,
		AuthorizedKeysDigest: shared.keysDigest,
	}
	if machine.Held {
		// The agent learns of a removal only once the machine is no longer held.
		assignment.Life = status.Life(domain.Alive)
	}
	if machine.Started() {
		assignment.ReportedVersion = machine.Agent.Version
	}
	if shared.storesBoots {
		assignment.ReportedBoot = new(string(machine.Boot()))
	}
	if machine.Activity != nil {
		assignment.RebootFrom = string(machine.Activity.RebootFrom)
	}
	if assignment.HostsContainers, err = r.HostsContainers(machine.Key); err != nil {
		return nil, err
	}
	if assignment.Authority, err = authorityAssignment(r, shared, agent); err != nil {
		return nil, err
	}
	if assignment.Upgrade, err = upgradeFor(r, controllers.Cluster, shared.model, machine); err != nil {
		return nil, err
	}
	if assignment.GetLife() == status.Life(domain.Alive) && wouldEraseItsState(controllers.Cluster, agent, runs) {
		return withRoleUndecided(assignment), nil
	}
	if machine.Controller == nil {
		return assignment, nil
	}
	binaries, err := r.Binaries()
	assignment.Controller = controllerAssignment(controllers, machine.Key.ID, binaries)
	return assignment, err
}

// machineOf returns an agent's machine, unless that has been removed. For nearly
// every agent it takes one statement.
func machineOf(r store.Reader, agent pki.Identity) (machine domain.Machine, removed bool, err error) {
	if found, err := r.MachineInGoodStanding(agent.Claim, agent.Generation); err != nil {
		return machine, false, err
	} else if found != nil {
		return *found, false, nil
	}
	if removed, err = AgentRemoved(r, agent); !removed && err == nil {
		machine, err = r.Machine(agent.Machine)
	}
	return machine, removed, err
}

func controllerAssignment(controllers domain.Controllers, id domain.MachineID, binaries []domain.Binary) *musterv1.ControllerAssignment {
	self, _ := controllers.ByID(id)
	role := &musterv1.ControllerAssignment{
		Member:          string(self.Member()),
		ListenAddresses: controllers.ListenAddresses(self, ""),
		ElectionTimeout: durationpb.New(controllers.Cluster.Settings().ElectionTimeout),
		Peers:           map[string]string{},
		Binaries:        domain.Strings(lists.Map(binaries, digestOf)),
	}
	for _, machine := range controllers.Machines {
		address, known := controllers.PeerAddress(machine)
		switch {
		case known && machine.Key.ID == id:
			role.PeerAddress = address.String()
		case known && machine.Member() != "":
			role.Peers[string(machine.Member())] = address.String()
		}
	}
	return role
}

// upgradeFor returns the order for a machine's agent, or nil if there is none.
func upgradeFor(r store.Reader, cluster domain.Cluster, model domain.Model, machine domain.Machine) (*musterv1.AgentUpgrade, error) {
	rollout, due := cluster.UpgradeDue(model, machine)
	if !due {
		return nil, nil
	}
	order := &musterv1.AgentUpgrade{
		Version: rollout.Version, Round: int32(rollout.Round), Agents: map[string]string{},
		HealthTimeout: durationpb.New(cmp.Or(rollout.HealthTimeout, defaultHealthTimeout)),
	}
	agents, err := r.Agents(cluster, rollout.Version)
	for _, agent := range agents {
		order.Agents[agent.Arch] = string(agent.SHA256)
	}
	return order, err
}

// sharedAssignment is the part of an assignment that is the same for all the agents
// of a model. It is never changed once it has been read.
type sharedAssignment struct {
	model               domain.Model
	controllers         domain.Controllers
	addresses           []string
	certificateLifetime time.Duration
	loggingConfig       string
	keysDigest          string
	forUnits            unitfeed.Model
	storesBoots         bool
	rotation            domain.CARotation
	// trusted are the certificates of the CAs.
	trusted string
}

func readSharedAssignment(r store.Reader, uuid domain.ModelUUID) (*sharedAssignment, error) {
	model, err := r.Model(uuid)
	if err != nil {
		return nil, err
	}
	controllers, err := r.Controllers()
	if err != nil {
		return nil, err
	}
	cloud, err := r.Cloud(model.Cloud)
	if err != nil {
		return nil, err
	}
	storesBoots, err := r.HasFormat(2)
	if err != nil {
		return nil, err
	}
	rotation, err := r.Rotation()
	if err != nil {
		return nil, err
	}
	secrets, err := r.Secrets()
	if err != nil {
		return nil, err
	}
	settings := model.EffectiveConfig(controllers.Cluster)
	return &sharedAssignment{
		storesBoots:         storesBoots,
		model:               model,
		controllers:         controllers,
		addresses:           controllers.AgentAddresses(),
		certificateLifetime: controllers.Cluster.Settings().CertificateLifetime,
		loggingConfig:       config.ModelOf(settings).LoggingConfig,
		keysDigest:          keysDigest(settings),
		forUnits:            unitfeed.ModelOf(controllers.Cluster, model, cloud),
		rotation:            rotation,
		trusted:             secrets.Trusted(),
	}, nil
}

// sharedAssignments is a cache, for when thousands of agents attach or are woken
// together. An entry serves only readers with the shared index that it was read at,
// so it never shows anything but what the reader itself would.
type sharedAssignments struct {
	mu      sync.Mutex
	index   uint64
	byModel map[domain.ModelUUID]*sharedAssignment
}

func (c *sharedAssignments) of(r store.Reader, model domain.ModelUUID) (*sharedAssignment, error) {
	index, err := r.SharedIndex()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if index != c.index || c.byModel == nil {
		c.index, c.byModel = index, map[domain.ModelUUID]*sharedAssignment{}
	}
	if c.byModel[model] == nil {
		c.byModel[model], err = readSharedAssignment(r, model)
	}
	return c.byModel[model], err
}

// erasingRelease is the last release whose agent erases its replica when a newer
// generation tells it that it is no controller. Later ones keep a copy.
const erasingRelease = "0.1.0"

// wouldEraseItsState reports whether an agent must be upgraded before it is told
// its role. runs is the release that it attached with, which erasingRelease does
// not say. Any machine of the controller model may have become a controller
// since the backup, and they all follow the cluster's release by themselves.
func wouldEraseItsState(cluster domain.Cluster, agent pki.Identity, runs string) bool {
	mayHoldState := agent.Generation < cluster.Generation && agent.Machine.Model == cluster.ControllerModel && !agent.Machine.ID.IsContainer()
	canBeUpgraded := version.Older(erasingRelease, cluster.Version) || version.Older(erasingRelease, cluster.Upgrade.Version)
	return runs == "" && mayHoldState && canBeUpgraded
}

// withRoleUndecided makes an assignment look like that of a controller that has
// no address yet and has not reported in. An agent then stops its replica, leaves
// its files and its certificate alone, reports its release, and takes its upgrade.
func withRoleUndecided(assignment *musterv1.AttachResponse) *musterv1.AttachResponse {
	assignment.Controller, assignment.ReportedVersion = &musterv1.ControllerAssignment{}, ""
	return assignment
}

// isRoleUndecided reports whether an assignment came from withRoleUndecided.
func isRoleUndecided(assignment *musterv1.AttachResponse) bool {
	return proto.Equal(assignment.GetController(), &musterv1.ControllerAssignment{})
}
