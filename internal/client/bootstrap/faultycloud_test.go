package bootstrap

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

const requestLifetime = 5 * time.Minute

// server is a node of a faultyCloud. It is free while its claim is "".
type server struct {
	id    plugins.InstanceID
	claim plugins.Claim
	mark  plugins.Mark
	state plugins.State
	// keys means that it was sent the cluster's keys, and erase that a release would erase them.
	keys, erase bool
	// precious means that to release it would be to wipe a server in use.
	precious bool
}

// faultyCloud loses requests and answers, lets requests land late, and kills the
// client. It fails the test if it is asked for anything unsafe.
type faultyCloud struct {
	t    *testing.T
	info pluginhost.Info
	// creates means that each acquire makes a new instance, as LXD's does.
	creates bool

	mu      sync.Mutex
	rand    *rand.Rand
	servers []*server
	// faultRate is the chance, in percent, that a call goes wrong.
	faultRate int
	// met counts the faults of each kind.
	met map[string]int
}

func (c *faultyCloud) happens(fault string, percent int) bool {
	happens := c.rand.IntN(100) < percent
	if happens {
		c.met[fault]++
	}
	return happens
}

func (c *faultyCloud) server(id plugins.InstanceID) *server {
	return c.servers[slices.IndexFunc(c.servers, func(s *server) bool { return s.id == id })]
}

func (c *faultyCloud) instances(match func(*server) bool) (instances []plugins.Instance) {
	for _, s := range c.servers {
		if s.claim != "" && match(s) {
			instances = append(instances, plugins.Instance{
				ID: s.id, State: s.state, Mark: s.mark,
				Interfaces: []plugins.Interface{{Name: "lo", Addresses: []netip.Addr{netip.MustParseAddr("127.0.0.1")}}},
			})
		}
	}
	return instances
}

// process is one run of the client, as the cloud sees it.
type process struct {
	teardown.Provider
	*faultyCloud
	// interrupt is Ctrl-C. kill is kill -9, after which no call reaches the cloud.
	interrupt, kill func()
	killed          bool
	// releaseMayLand has, for each node, when its last unanswered release can land no more.
	releaseMayLand map[plugins.InstanceID]time.Time
}

// call makes a request. The plugin's check, if any, is made at once, though the effect may come late.
func (p *process) call(mayLandLate bool, check func() error, effect func()) error {
	time.Sleep(100 * time.Millisecond)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.killed {
		return plugins.Errorf(plugins.Invalid, "the client is dead")
	}
	if p.happens("interrupt", p.faultRate/10) {
		p.interrupt()
	}
	if p.killed = p.happens("kill", p.faultRate/5); p.killed {
		p.kill()
	}
	if check != nil {
		if err := check(); err != nil {
			return err
		}
	}
	if !p.killed && !p.happens("fault", p.faultRate) {
		effect()
		return nil
	}
	switch {
	case p.happens("lost answer", 40):
		effect()
	case mayLandLate && p.happens("late request", 50):
		time.AfterFunc(time.Duration(p.rand.Int64N(int64(requestLifetime-time.Second))), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			effect()
		})
	case p.happens("refusal", 50):
		return plugins.Settled(plugins.Errorf(plugins.Transient, "refused"))
	}
	return plugins.Errorf(plugins.Transient, "no answer")
}

func (p *process) holds(id plugins.InstanceID, claim plugins.Claim) func() error {
	return func() error {
		if p.server(id).claim != claim {
			return plugins.Errorf(plugins.NotFound, "the claim does not hold %s", id)
		}
		return nil
	}
}

func (p *process) Info(context.Context) (pluginhost.Info, error) { return p.info, nil }

func (p *process) Candidates(context.Context, plugins.Spec) (offer plugins.Offer, err error) {
	err = p.call(false, nil, func() {
		for _, s := range p.servers {
			if s.claim == "" && !p.creates {
				offer.Candidates = append(offer.Candidates, plugins.Candidate{ID: string(s.id)})
			}
		}
		if p.creates {
			offer.Candidates = []plugins.Candidate{{Create: true}}
		}
	})
	return offer, err
}

func (p *process) Acquire(_ context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	id := plugins.InstanceID(req.Candidate.ID)
	err := p.call(true, func() error {
		if p.creates {
			id = plugins.InstanceID(rune('a' + len(p.servers)))
			p.servers = append(p.servers, &server{id: id})
			return nil
		}
		if time.Now().Before(p.releaseMayLand[id]) {
			p.t.Errorf("%s is asked for while an unanswered release may land on it", id)
		}
		s := p.server(id)
		if s.claim == "" && p.happens("snatched node", p.faultRate) {
			s.claim = "a stranger's"
		}
		if s.claim != "" && s.claim != req.Mark.Claim {
			return plugins.Errorf(plugins.NoCapacity, "%s is taken", id)
		}
		return nil
	}, func() {
		if s := p.server(id); s.claim == "" {
			s.claim, s.state = req.Mark.Claim, plugins.StateHeld
		}
	})
	return plugins.Instance{ID: id}, err
}

func (p *process) Mark(_ context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return p.call(false, p.holds(id, mark.Claim), func() { p.server(id).mark = mark })
}

func (p *process) EraseOnRelease(_ context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return p.call(false, p.holds(id, mark.Claim), func() { p.server(id).erase = true })
}

func (p *process) Start(_ context.Context, req plugins.StartRequest) error {
	return p.call(true, p.holds(req.Instance, req.Mark.Claim), func() {
		s := p.server(req.Instance)
		if s.claim == "" && !p.creates {
			// To deploy a free node takes it, as in MAAS.
			s.claim, s.state = req.Mark.Claim, plugins.StateHeld
		}
		if s.claim == req.Mark.Claim && s.state == plugins.StateHeld {
			if s.state = plugins.StateRunning; p.happens("failed deployment", 30) {
				s.state = plugins.StateFailed
			}
		}
	})
}

func (p *process) Install(_ context.Context, req plugins.InstallRequest) error {
	return p.call(false, p.holds(req.Instance, req.Mark.Claim), func() {
		s := p.server(req.Instance)
		if s.keys = true; p.info.Abilities.Erase && !s.erase {
			p.t.Errorf("%s got the keys before the order to erase it", s.id)
		}
	})
}

func (p *process) Release(_ context.Context, id plugins.InstanceID, mark plugins.Mark) (progress plugins.ReleaseProgress, err error) {
	err = p.call(true, p.holds(id, mark.Claim), func() {
		switch s := p.server(id); {
		case s.claim == "a stranger's":
			// No client can keep others off a node that a late release may land on.
		case mark.Tenure == plugins.Adopted:
			s.mark, progress.Done = plugins.Mark{}, true
		case s.precious:
			p.t.Errorf("%s was wiped by a release under claim %s", id, mark.Claim)
		case s.keys && mark.Unused:
			p.t.Errorf("%s has the keys, and was released as unused", id)
		case p.happens("slow release", 50):
		default:
			*s, progress.Done = server{id: id}, true
		}
	})
	if plugins.InDoubt(err) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.releaseMayLand[id] = time.Now().Add(requestLifetime)
	}
	if plugins.KindOf(err) == plugins.NotFound {
		return plugins.ReleaseProgress{Done: true}, nil
	}
	return progress, err
}

// list may show nothing, as a cloud in trouble does.
func (p *process) list(match func(*server) bool) (found []plugins.Instance, err error) {
	err = p.call(false, nil, func() {
		if !p.happens("empty listing", p.faultRate) {
			found = p.instances(match)
		}
	})
	return found, err
}

func (p *process) Lookup(_ context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	return p.list(func(s *server) bool { return s.claim == req.Claim })
}

func (p *process) List(_ context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	return p.list(func(s *server) bool { return s.mark.Cluster == cluster })
}

func (p *process) ListOnly(ctx context.Context, cluster plugins.ClusterID, _ []plugins.InstanceID) ([]plugins.Instance, error) {
	return p.List(ctx, cluster)
}

func (p *process) Inspect(_ context.Context, id plugins.InstanceID, claim plugins.Claim) (instance plugins.Instance, err error) {
	err = p.call(false, p.holds(id, claim), func() { instance = p.instances(func(s *server) bool { return s.id == id })[0] })
	return instance, err
}
