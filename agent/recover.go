package agent

import (
	"context"
	stderrors "errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/internal/recovery/succession"
)

const (
	cloudTimeout = 2 * time.Minute
	// markTimeout allows for a large controller model.
	markTimeout = 5 * time.Minute
	// maxGenerationLeap catches a mistyped --generation, which could not be undone.
	maxGenerationLeap = 1000
)

// Recovery makes a stopped controller the only one of its cluster.
type Recovery struct {
	// DataDir is the controller's data folder.
	DataDir string
	// Address, if valid, is the machine's. Otherwise the cloud is asked.
	Address netip.Addr
	// Generation, if set, overrides the check of the cloud, which then need not
	// answer, and may show that the cluster has been recovered or restored elsewhere.
	Generation uint64
	// Confirm is shown the plan. Nothing has changed if it fails.
	Confirm func(RecoveryPlan) error
	Clock   clock.Clock
	Logger  *slog.Logger
}

// survivor is a stopped controller, with its state and what the cloud shows.
type survivor struct {
	Recovery
	dir     agentconfig.Dir
	config  agentconfig.Config
	member  domain.MemberID
	state   *store.Store
	clouds  *clouds.Pool
	old     domain.Controllers
	self    domain.Controller
	secrets domain.Secrets
	numbers map[domain.ModelUUID]int
	listed  []domain.Instance
	// knownNewer is a newer generation that this controller knows to have started, or zero.
	knownNewer uint64
}

// Run recovers the cluster, which works again once the agent is started.
func (r Recovery) Run(ctx context.Context) (RecoveryPlan, error) {
	path, err := filepath.Abs(r.DataDir)
	if err != nil {
		return RecoveryPlan{}, err
	}
	if err := checkOwnAddress(ctx, r.Address); err != nil {
		return RecoveryPlan{}, err
	}
	s := &survivor{Recovery: r, dir: agentconfig.Dir(path)}
	unlock, err := s.dir.Lock()
	if errors.Is(err, agentconfig.ErrLocked) {
		return RecoveryPlan{}, fmt.Errorf("%w; stop the agent first", err)
	} else if err != nil {
		return RecoveryPlan{}, err
	}
	defer unlock()
	if err := s.dir.SettleRecovery(); err != nil {
		return RecoveryPlan{}, err
	}
	plan, err := s.stage(ctx)
	return plan, stderrors.Join(err, s.dir.SettleRecovery())
}

// checkOwnAddress refuses another machine's address. The agent would listen on it all
// the same, and nobody could reach it.
func checkOwnAddress(ctx context.Context, address netip.Addr) error {
	if !address.IsValid() {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(address, 0).String())
	if err != nil {
		return errors.Annotatef(err, "%s is not an address of this machine", address)
	}
	return listener.Close()
}

func (s *survivor) stage(ctx context.Context) (plan RecoveryPlan, err error) {
	live, err := openConfig(s.dir)
	if err != nil {
		return plan, err
	}
	s.config = live.Get()
	// The config that was kept with a superseded replica may have lost its role already.
	self, _ := s.config.Identity()
	if s.member = self.Member; s.member == "" || !s.dir.HasReplica() {
		return plan, errors.Errorf("machine %s is not a controller, so it has no copy of the state; run this on a controller", s.config.Machine.ID)
	}
	if known, _ := live.Superseded(0); known.Final() {
		s.knownNewer = known.Generation
	}
	if s.state, err = store.Open(s.dir.Staging().Path("state")); err != nil {
		return plan, err
	}
	defer func() { _ = s.state.Close() }()
	if err := s.salvage(ctx); err != nil {
		return plan, errors.Annotate(err, "reading this controller's state")
	}
	s.clouds = &clouds.Pool{Store: s.state, Blobs: s.dir.Blobs(), Clock: s.Clock, Logger: s.Logger}
	defer s.clouds.Close()
	command, instance, err := s.decide(ctx)
	if err != nil {
		return plan, err
	}
	outcome, err := store.Try(s.state, s.Clock.Now(), command)
	if err != nil {
		return plan, err
	}
	if plan, err = s.plan(ctx, command, outcome, instance); err != nil {
		return plan, err
	}
	if _, err := os.Stat(plan.Kept); err == nil {
		return plan, errors.Errorf("%s is left from an earlier recovery; move it away first", plan.Kept)
	}
	if err := s.Confirm(plan); err != nil {
		return plan, err
	}
	// The operator may have taken a long time to confirm.
	if again, _, err := s.decide(ctx); err != nil {
		return plan, err
	} else if again.Generation != command.Generation {
		return plan, errors.New("the cluster has changed meanwhile; run the command again")
	}
	if err := s.write(ctx, command); err != nil {
		return plan, err
	}
	s.markGeneration(ctx, command.Generation)
	return plan, nil
}

func (s *survivor) salvage(ctx context.Context) error {
	if err := replica.Salvage(s.dir.Replica(), s.member, s.state); err != nil {
		return err
	}
	return s.state.View(ctx, func(r store.Reader) (err error) {
		if s.old, err = r.Controllers(); err != nil {
			return err
		}
		var found bool
		if s.self, found = s.old.ByMember(s.member); !found {
			return errors.New("it does not show this machine as a controller; recover another, or restore a backup")
		}
		if s.numbers, err = r.NextNumbers(); err != nil {
			return err
		}
		s.secrets, err = r.Secrets()
		return err
	})
}

// decide looks at the cloud and the other controllers, and returns the command
// with the instance as it is now.
func (s *survivor) decide(ctx context.Context) (command store.StartGeneration, instance domain.Instance, err error) {
	listErr := s.list(ctx)
	attempt := s.self.Attempt
	if seen, found := s.listedSelf(); found {
		attempt = attempt.Sighted(domain.ObservedInstance{Instance: &seen})
	}
	instance = attempt.Instance
	if known := domain.Addresses(instance, ""); s.Address.IsValid() && !slices.Contains(known, s.Address) {
		if attempt.Misreported == nil {
			attempt.Misreported = known
		}
		instance.Interfaces = []domain.Interface{{Space: s.old.Cluster.Settings().HASpace, Addresses: []netip.Addr{s.Address}}}
	}
	if err := s.refuseLiveCluster(ctx, s.moved(instance)); err != nil {
		return command, instance, err
	}
	latest := max(succession.Latest(s.old.Cluster, s.listed), s.knownNewer)
	switch {
	case s.Generation != 0 && s.Generation <= latest:
		return command, instance, errors.Errorf("generation %d has been used; the next is %d", s.Generation, latest+1)
	case s.Generation > latest+maxGenerationLeap:
		return command, instance, errors.Errorf("generation %d is too far ahead; the next is %d", s.Generation, latest+1)
	case s.Generation != 0:
	case listErr != nil:
		return command, instance, fmt.Errorf(
			"cannot ask the cloud whether the cluster has already been recovered or restored elsewhere: %w; if it has not, add --generation %d", listErr, latest+1)
	case latest > s.old.Cluster.Generation:
		return command, instance, errors.Errorf(
			"the cluster has been recovered or restored elsewhere, as generation %d; to abandon that for this older state, add --generation %d",
			latest, latest+1)
	}
	return store.StartGeneration{
		Generation: max(s.Generation, latest+1), Member: domain.NewMemberID(),
		Recovery: &store.Recovery{
			Claim: s.self.Claim, Interfaces: instance.Interfaces, Misreported: attempt.Misreported, Skip: succession.RecoverySkip(s.numbers, s.listed),
			Listed: s.listed,
		},
	}, instance, nil
}

func (s *survivor) list(ctx context.Context) error {
	// A cloud that is down should not take as long to notice as a large one takes to list.
	reaching, cancel := context.WithTimeout(ctx, cloudTimeout)
	defer cancel()
	provider, err := s.clouds.Get(reaching, s.self.Cloud)
	if err == nil {
		_, err = provider.Info(reaching)
	}
	if err == nil {
		listing, cancel := context.WithTimeout(ctx, pluginhost.ListTimeout)
		defer cancel()
		s.listed, err = provider.List(listing, s.old.Cluster.UUID)
	}
	if err == nil && len(s.listed) == 0 {
		return errors.New("it lists none of the cluster's instances, not even this one")
	}
	return err
}

func (s *survivor) listedSelf() (domain.Instance, bool) {
	return lists.Find(s.listed, func(i domain.Instance) bool { return i.Mark.Claim == s.self.Claim })
}

func (s *survivor) moved(instance domain.Instance) bool {
	return !slices.Contains(domain.Addresses(instance, ""), s.self.Controller.PeerAddress)
}

// refuseLiveCluster refuses a cluster that has quorum, or would have it if this agent ran.
func (s *survivor) refuseLiveCluster(ctx context.Context, moved bool) error {
	admin, err := succession.NewAdmin(s.old.Cluster.UUID, s.secrets, s.Clock.Now())
	if err != nil {
		return err
	}
	probed, err := admin.Probe(ctx, s.secrets.Trusted(), succession.Haunts(s.old.Cluster, s.old.APIAddresses(""), s.listed))
	if err != nil {
		return err
	}
	if len(probed.WithQuorum) > 0 {
		return errors.Errorf("the cluster is alive: the controller at %s has quorum, so start this agent again instead", probed.WithQuorum[0])
	}
	var up []domain.MachineID
	for _, machine := range s.old.Machines {
		answers := slices.ContainsFunc(s.old.ListenAddresses(machine, ""), func(a string) bool { return slices.Contains(probed.WithoutQuorum, a) })
		wouldAnswer := machine.Key == s.self.Key && !moved
		if s.old.Membership.Votes(machine.Member()) && (answers || wouldAnswer) {
			up = append(up, machine.Key.ID)
		}
	}
	if len(up) > 1 && len(up) > len(s.old.Membership.Voters())/2 {
		return errors.Errorf("the cluster is alive: machines %s are a majority, so start this agent again instead", domain.JoinIDs(up))
	}
	return nil
}

// write stages the new replica, and then the config that commits the recovery.
func (s *survivor) write(ctx context.Context, command store.StartGeneration) error {
	now := s.Clock.Now()
	if err := replica.Succeed(s.dir.Staging().Replica(), s.state, command, now); err != nil {
		return err
	}
	controllers, err := store.Read(ctx, s.state, store.Reader.Controllers)
	if err != nil {
		return err
	}
	self, _ := controllers.ByMember(command.Member)
	key, err := pki.ParseKey(s.config.Key)
	if err != nil {
		return err
	}
	config := soleControllerConfig(s.config, controllers.Cluster, *self.Controller, self.Attempt.Instance)
	signer, err := store.Read(ctx, s.state, func(r store.Reader) (domain.Secrets, error) { return r.Signer(command.Member) })
	if err != nil {
		return err
	}
	config.CACert = s.secrets.Trusted()
	config.Certificate, err = pki.Issue(signer, pki.Identity{
		Cluster: config.Cluster, Generation: command.Generation, Machine: self.Key, Claim: self.Claim, Member: command.Member,
	}, key.Public(), now)
	if err != nil {
		return err
	}
	return agentconfig.Write(s.dir.Staging(), config)
}

// markGeneration only logs a failure, since the recovery is written by now.
func (s *survivor) markGeneration(ctx context.Context, generation uint64) {
	self, found := s.listedSelf()
	if !found {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	failed := func(instance domain.Instance, err error) {
		s.Logger.WarnContext(ctx, "the instance will get its new mark only once the agent runs", "instance", instance.Name, "error", err)
	}
	provider, err := s.clouds.Get(ctx, s.self.Cloud)
	if err != nil {
		failed(self, err)
		return
	}
	succession.Survivor{Instance: self, Old: s.old, Generation: generation}.Mark(ctx, provider, s.listed, failed)
}
