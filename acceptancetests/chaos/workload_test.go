package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

const (
	model       = "controller"
	controllers = 3
	clients     = 4
	// The register is the milliseconds by which this key exceeds registerZero.
	registerKey  = "provisioning-timeout"
	registerZero = 10 * time.Hour
	callTimeout  = 2 * time.Second
)

// workload is the clients. Their counter is the numbers that new machines get.
type workload struct {
	t         *testing.T
	addresses []string
	began     time.Time
	tags      atomic.Int64
	// finished counts calls, and written the writes that were acknowledged.
	finished, written atomic.Int64

	mu    sync.Mutex
	calls []call
	sums  map[int]int
}

func startWorkload(t *testing.T, c *harness.Cluster, seed uint64) (w *workload, stop func()) {
	w = &workload{t: t, addresses: c.Show(t).Details.APIEndpoints, began: time.Now(), sums: map[int]int{}}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for id := range clients {
		client, random := c.Dial(t), rand.New(rand.NewPCG(seed, uint64(id+1)))
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond) {
				w.callAtRandom(ctx, id, client, random)
			}
		})
	}
	remover := c.Dial(t)
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			// A failure leaves the machines for the next round.
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			_, _ = w.removeMachines(ctx, remover, 2)
			cancel()
		}
	})
	return w, func() {
		cancel()
		running.Wait()
	}
}

func (w *workload) callAtRandom(ctx context.Context, id int, client *api.Client, random *rand.Rand) {
	// Left alone, a client would ask only the leader.
	first := random.IntN(2 * controllers)
	if first < len(w.addresses) {
		client.SetAddresses(w.addresses[first : first+1])
	} else {
		client.SetAddresses(w.addresses)
	}
	// Some calls are given up in mid-flight, so that their outcome is unknown.
	timeout := callTimeout
	if random.IntN(10) == 0 {
		timeout = time.Duration(1+random.IntN(10)) * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	action := read
	if roll := random.IntN(100); roll < 4 {
		action = count
	} else if roll < 45 {
		action = write
	}
	switch err := w.call(ctx, id, client, action); connect.CodeOf(err) {
	case connect.CodeInvalidArgument, connect.CodeNotFound, connect.CodeFailedPrecondition, connect.CodePermissionDenied, connect.CodeUnauthenticated:
		w.t.Errorf("a good request was refused: %v", err)
	default:
	}
}

// call makes one request, and records it.
func (w *workload) call(ctx context.Context, id int, client *api.Client, action verb) (err error) {
	c := call{client: id, verb: action, tag: int(w.tags.Add(1)), began: time.Since(w.began)}
	switch action {
	case write:
		value := registerZero + time.Duration(c.tag)*time.Millisecond
		change := &musterv1.ConfigChange{Set: map[string]string{registerKey: value.String()}}
		if _, err = client.Models().SetModelConfig(ctx, &musterv1.SetModelConfigRequest{Model: model, Change: change}); err == nil {
			w.written.Add(1)
		}
	case read:
		c.result, err = readRegister(ctx, client)
	case count:
		var response *musterv1.AddMachinesResponse
		response, err = client.Machines().AddMachines(ctx, &musterv1.AddMachinesRequest{Model: model, Constraints: fmt.Sprint("cores=", c.tag)})
		if err == nil {
			c.result, err = sumOf(response.GetMachines()[0])
		}
	}
	c.ended, c.unknown = time.Since(w.began), err != nil
	w.finished.Add(1)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, c)
	return err
}

func readRegister(ctx context.Context, client *api.Client) (int, error) {
	response, err := client.Models().GetModelConfig(ctx, &musterv1.GetModelConfigRequest{Model: model})
	if err != nil {
		return 0, err
	}
	i := slices.IndexFunc(response.GetEntries(), func(e *musterv1.ConfigEntry) bool { return e.GetKey() == registerKey })
	if i < 0 {
		return 0, errors.New("the config has no " + registerKey)
	}
	value, err := time.ParseDuration(response.GetEntries()[i].GetValue())
	return int((value - registerZero).Milliseconds()), err
}

func sumOf(machine string) (int, error) {
	number, err := strconv.Atoi(machine)
	return number - (controllers - 1), err
}

// removeMachines notes which request made each machine, and then removes all
// but the newest few. It returns how many there were.
func (w *workload) removeMachines(ctx context.Context, client *api.Client, keep int) (int, error) {
	status, err := client.Machines().Status(ctx, &musterv1.StatusRequest{Model: model})
	if err != nil {
		return 0, err
	}
	machines := status.GetMachines()[controllers:]
	var doomed []string
	for i, machine := range machines {
		w.noteSum(machine)
		if i < len(machines)-keep && machine.GetLife() == musterv1.Life_LIFE_ALIVE {
			doomed = append(doomed, machine.GetId())
		}
	}
	if len(doomed) > 0 {
		_, err = client.Machines().RemoveMachines(ctx, &musterv1.RemoveMachinesRequest{Model: model, Machines: doomed})
	}
	return len(machines), err
}

func (w *workload) noteSum(machine *musterv1.Machine) {
	var tag int
	_, tagErr := fmt.Sscanf(machine.GetConstraints(), "cores=%d", &tag)
	sum, err := sumOf(machine.GetId())
	if err := errors.Join(tagErr, err); err != nil {
		w.t.Errorf("no client asked for %v: %v", machine, err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if earlier, noted := w.sums[tag]; noted && earlier != sum {
		w.t.Errorf("one request was counted as both %d and %d", earlier, sum)
	}
	w.sums[tag] = sum
}

// await waits for one of the workload's tallies to grow.
func await(t *testing.T, what string, tally *atomic.Int64, more int64) {
	t.Helper()
	goal := tally.Load() + more
	harness.Eventually(t, what, func() error {
		if short := goal - tally.Load(); short > 0 {
			return fmt.Errorf("%d of %d are missing", short, more)
		}
		return nil
	})
}
