//go:build hosts

package hosts_test

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/hosts"
	"github.com/muster-ha/muster/plugins"
)

// plugin is a running provider, with shorthands that fail the test.
type plugin struct {
	*plugins.Client
	t   *testing.T
	ctx context.Context
}

func launchPlugin(t *testing.T, path string) plugin {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	t.Cleanup(cancel)
	client, err := plugins.Launch(ctx, plugins.LaunchConfig{Path: path})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return plugin{client, t, ctx}
}

func configured(t *testing.T, cloudType string, cloud plugins.Cloud) plugin {
	t.Helper()
	p := launchPlugin(t, hosts.Binary(t, "muster-provider-"+cloudType))
	_, err := p.Configure(p.ctx, cloud)
	must(t, err)
	return p
}

func newMark() plugins.Mark {
	var claim [16]byte
	_, _ = rand.Read(claim[:])
	return plugins.Mark{Cluster: plugins.ClusterID(rand.Text()), Generation: 1, Claim: plugins.Claim(hex.EncodeToString(claim[:])), Machine: "0"}
}

func (p plugin) tryAcquire(mark plugins.Mark, spec plugins.Spec) (plugins.Instance, error) {
	p.t.Helper()
	offer, err := p.Candidates(p.ctx, spec)
	if err != nil {
		return plugins.Instance{}, err
	}
	if len(offer.Candidates) == 0 {
		p.t.Fatalf("nothing is offered: %s", offer.Shortfall)
	}
	return p.Acquire(p.ctx, plugins.AcquireRequest{Mark: mark, Spec: spec, Candidate: offer.Candidates[0]})
}

// acquire returns an instance that is released, at the latest, when the test ends.
func (p plugin) acquire(spec plugins.Spec) plugins.Instance {
	p.t.Helper()
	inst, err := p.tryAcquire(newMark(), spec)
	must(p.t, err)
	p.t.Cleanup(func() { p.release(inst) })
	return inst
}

func (p plugin) start(inst plugins.Instance, userData string, files ...plugins.File) {
	p.t.Helper()
	must(p.t, p.Start(p.ctx, plugins.StartRequest{Instance: inst.ID, Mark: inst.Mark, UserData: []byte(userData), Files: files}))
}

func (p plugin) release(inst plugins.Instance) {
	p.t.Helper()
	progress, err := p.Release(p.ctx, inst.ID, inst.Mark)
	if err != nil || !progress.Done {
		p.t.Errorf("releasing %s: %+v, %v", inst.ID, progress, err)
	}
}

// await lists an instance until it is in the state, with at least so many addresses.
func (p plugin) await(inst plugins.Instance, state plugins.State, addresses int) (seen plugins.Instance) {
	p.t.Helper()
	hosts.Eventually(p.t, fmt.Sprintf("%s to be %s with %d addresses", inst.ID, state, addresses), func() error {
		listed, err := p.List(p.ctx, inst.Mark.Cluster)
		must(p.t, err)
		i := slices.IndexFunc(listed, func(other plugins.Instance) bool { return other.ID == inst.ID })
		if i < 0 {
			p.t.Fatalf("%s is not among %+v", inst.ID, listed)
		}
		seen = listed[i]
		count := 0
		for _, nic := range seen.Interfaces {
			count += len(nic.Addresses)
		}
		if seen.State != state || count < addresses {
			return fmt.Errorf("it is %+v", seen)
		}
		return nil
	})
	return seen
}

// agentFiles stand in for the agent: a unit, which counts its installs in the folder.
func agentFiles(t *testing.T) []plugins.File {
	return []plugins.File{
		{Name: plugins.AgentBinary, Mode: 0o755, Source: hosts.Binary(t, "muster-provider-manual")},
		{Name: "keys/token", Mode: 0o600, Content: []byte("s3cret-token")},
		{Name: plugins.InstallScript, Mode: 0o700, Content: []byte("echo once >>/var/lib/muster/installs\nsystemd-run --collect --unit=stand-in sleep infinity\n")},
		{Name: plugins.UninstallScript, Mode: 0o700, Content: []byte("systemctl stop stand-in\nrm -rf /var/lib/muster\n")},
	}
}

func checkAgentInstalledOnce(t *testing.T, c hosts.Container) {
	t.Helper()
	equal(t, c.Exec(t, "cd /var/lib/muster; stat -c '%n %a %U' . musterd keys/token; cat installs; systemctl is-active stand-in; cat keys/token"),
		". 700 root\nmusterd 755 root\nkeys/token 600 root\nonce\nactive\ns3cret-token")
}
