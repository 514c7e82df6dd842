package bootstrap

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/client/teardown/cloudtest"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

var seeds = flag.Int("seeds", 100, "how many faulty clouds to bootstrap on and tear down")

// Each seed bootstraps on a faulty cloud, in virtual time, and then runs the
// teardown until it succeeds. Only the client's files outlast a kill.
func TestFaultsNeitherLeakNorWipeANode(t *testing.T) {
	met := map[string]int{}
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := &faultyCloud{t: t, rand: rand.New(rand.NewPCG(seed, 0)), met: met, creates: seed%4 == 0, faultRate: 10 * int(1+seed%3)}
				cloud.info.Site.RequestLifetime = requestLifetime
				cloud.info.Abilities = plugins.Abilities{Candidates: true, Install: true, Inspect: seed%5 > 0, Erase: seed%5 > 0}
				for _, id := range []plugins.InstanceID{"1", "2", "3"} {
					cloud.servers = append(cloud.servers, &server{id: id})
				}
				bootstrapAndTearDown(t, cloud)
			})
		})
	}
	t.Log(met)
}

func bootstrapAndTearDown(t *testing.T, cloud *faultyCloud) {
	r := &rig{store: must(clientstore.Open(t.TempDir())), await: func(context.Context) error { return nil }}
	record := clientstore.Controller{Name: "demo", UUID: cluster}
	must(teardown.Begin(r.store, record, teardown.Resources{Cluster: cluster, Generation: 1, Stage: teardown.Bootstrapping}))

	// run runs one command in a process of its own.
	run := func(command func(context.Context, *teardown.ResourceFile, *process) error) error {
		ctx, interrupt := context.WithTimeout(t.Context(), time.Hour)
		defer interrupt()
		path := filepath.Join(r.store.Dir(), "controllers", "demo", "private", "ledger.json")
		var atKill []byte
		p := &process{faultyCloud: cloud, interrupt: interrupt, kill: func() { atKill = must(os.ReadFile(path)) }}
		p.releaseMayLand = map[plugins.InstanceID]time.Time{}
		err := command(ctx, must(teardown.Open(r.store, record)), p)
		if p.killed {
			if err := os.WriteFile(path, atKill, 0o600); err != nil {
				t.Fatal(err)
			}
			return context.Canceled
		}
		return err
	}
	forgettable := false
	err := run(func(ctx context.Context, file *teardown.ResourceFile, p *process) error {
		r.FirstMachine = &FirstMachine{
			File: file, Cloud: cloudtest.Type, Provider: p, Info: cloud.info, Key: domain.MachineKey{ID: "0"},
			Model: config.ModelOf(nil), Signer: must(ClientKey(r.store)), Progress: &cloudtest.Progress{},
		}
		err := r.Provision(ctx, r)
		if err != nil {
			ctx, cancel := context.WithTimeout(t.Context(), cleanUpTimeout)
			defer cancel()
			forgettable = r.Release(ctx) == nil && !p.killed
		}
		return err
	})
	if err == nil {
		runCluster(cloud, r.attempt.Instance.ID)
	}
	for tries := 0; !forgettable; tries++ {
		if tries == 200 {
			t.Fatalf("the teardown never ends: %v", err)
		}
		err = run(func(ctx context.Context, file *teardown.ResourceFile, p *process) error {
			releaser := teardown.Releaser{Resources: file.Resources, File: file, Providers: teardown.Providers{cloudtest.Type: p}, Progress: &cloudtest.Progress{}}
			plan, err := releaser.Plan(ctx)
			if err != nil {
				return err
			}
			return releaser.Kill(ctx, plan)
		})
		forgettable = err == nil
		cloud.mu.Lock()
		cloud.faultRate = max(cloud.faultRate-1, 0)
		cloud.mu.Unlock()
	}

	time.Sleep(requestLifetime)
	cloud.mu.Lock()
	defer cloud.mu.Unlock()
	for _, s := range cloud.servers {
		if s.claim != "" && s.claim != "a stranger's" && !s.precious {
			t.Errorf("%s is leaked under claim %s", s.id, s.claim)
		}
	}
}

// runCluster lets every late request land while the controller is in use. The cluster
// also gets an instance that was kept, and one that was adopted.
func runCluster(cloud *faultyCloud, controller plugins.InstanceID) {
	cloud.mu.Lock()
	cloud.met["bootstrap that succeeded"]++
	cloud.server(controller).precious = true
	for _, mark := range []plugins.Mark{{Claim: "kept", Keep: true}, {Claim: "adopted", Tenure: plugins.Adopted}} {
		mark.Cluster, mark.Generation = cluster, 1
		cloud.servers = append(cloud.servers, &server{id: plugins.InstanceID(mark.Claim), claim: mark.Claim, mark: mark, precious: true})
	}
	cloud.mu.Unlock()
	time.Sleep(requestLifetime)
	cloud.mu.Lock()
	defer cloud.mu.Unlock()
	cloud.server(controller).precious = false
}
