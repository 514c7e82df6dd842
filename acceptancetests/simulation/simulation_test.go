package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
)

var (
	replay        = flag.Uint64("seed", 0, "run only this seed, and print its trace")
	first         = flag.Uint64("from", 1, "the first seed to run")
	seeds         = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	onlyUnits     = flag.Bool("units", false, "run only seeds that have units")
	onlyRelations = flag.Bool("relations", false, "run only seeds that have relations")
	onlyRolling   = flag.Bool("rolling", false, "run only seeds that have rolling operations")
)

// mostFailures keeps one fault from printing a thousand traces.
const mostFailures = 3

func TestRulesHoldThroughFaultsAndTheClusterSettles(t *testing.T) {
	if *replay != 0 {
		synctest.Test(t, func(t *testing.T) {
			w := newRig(t).run(*replay, true)
			if fmt.Fprintln(t.Output(), w.story()); w.failure != "" {
				t.Errorf("seed %d: %s", *replay, w.failure)
			}
		})
		return
	}
	// The heap is small and the garbage plenty.
	defer debug.SetGCPercent(debug.SetGCPercent(1600))
	reached := runSeeds(t)
	if t.Failed() || *seeds < defaultSeeds {
		return
	}
	t.Run("every path is reached", func(t *testing.T) {
		wanted := slices.Concat(paths, unitPaths, rollingPaths)
		switch {
		case *onlyUnits || *onlyRelations:
			wanted = unitPaths
		case *onlyRolling:
			wanted = rollingPaths
		}
		for _, p := range wanted {
			if t.Logf("%7d  %s", reached[p], p); reached[p] == 0 {
				t.Errorf("no run reached %q", p)
			}
		}
		for _, p := range slices.Concat(rareUnitPaths, rareRollingPaths) {
			t.Logf("%7d  %s", reached[p], p)
		}
	})
}

// nthSeed counts from 0.
func nthSeed(n uint64) uint64 {
	every := uint64(1)
	switch {
	case *onlyRelations:
		every = relationsEvery
	case *onlyUnits:
		every = unitsEvery
	}
	if *onlyRolling {
		every *= rollingEvery
	}
	return ((*first+every-1)/every + n) * every
}

// runSeeds shares the seeds out over the cores, and counts the runs that reach each path.
func runSeeds(t *testing.T) tally {
	var (
		taken, failures atomic.Uint64
		shards          sync.WaitGroup
		mu              sync.Mutex
		reached         = tally{}
	)
	shard := func(t *testing.T) {
		r := newRig(t)
		for i := taken.Add(1); i <= *seeds && failures.Load() < mostFailures; i = taken.Add(1) {
			seed := nthSeed(i - 1)
			w := r.run(seed, false)
			if w.failure != "" {
				failures.Add(1)
				t.Errorf("seed %d: %s\nreplay with: go test ./acceptancetests/simulation -run Rules -seed %[1]d\n%[3]s", seed, w.failure, r.run(seed, true).story())
			}
			mu.Lock()
			for p, times := range w.reached {
				reached[p] += min(times, 1)
			}
			mu.Unlock()
		}
	}
	for range min(runtime.GOMAXPROCS(0), 8) {
		shards.Go(func() { t.Run("shard", func(t *testing.T) { synctest.Test(t, shard) }) })
	}
	shards.Wait()
	return reached
}

func TestASeedPlaysTheSameWhateverRanBefore(t *testing.T) {
	const count = 3 * unitsEvery
	traces := map[uint64][]string{}
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for seed := uint64(1); seed <= count; seed++ {
			traces[seed] = r.run(seed, true).trace
		}
	})
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for seed := uint64(count); seed >= 1; seed-- {
			if diff := cmp.Diff(traces[seed], r.run(seed, true).trace); diff != "" {
				t.Errorf("seed %d played differently:\n%s", seed, diff)
			}
			if cmp.Equal(traces[seed], traces[seed-1]) {
				t.Errorf("seeds %d and %d played the same", seed, seed-1)
			}
		}
	})
}

// Few storms last long enough to use up a machine's attempts.
func TestAMachineLeftOnAFailedNodeStartsOnceRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		w := r.newWorld(1, true)
		defer w.close()
		start := r.openings[0]
		w.serial, w.nodes, w.doomed = start.serial, []*node{new(start.nodes[0])}, 2
		w.region.addNode("a")
		w.openCluster(1, start.snapshot)
		addMachine(w)
		w.settle()
		if w.failure != "" || w.reached[failureRetried] != 1 {
			t.Errorf("after %d retries: %s\n%s", w.reached[failureRetried], w.failure, w.story())
		}
	})
}
