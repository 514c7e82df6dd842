// Package instant is a cloud that takes no time, for benchmarks. Its instances
// live in the benchmark's process, which a plugin reaches through a socket.
package instant

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/rpc"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/muster-ha/muster/plugins"
)

// Tag is the constraint that sends a machine to this cloud.
const Tag = "instant"

// RefusedTag is a constraint that makes a machine fail at once.
const RefusedTag = "refused"

// Hardware plays the machines.
type Hardware interface {
	// Boot gets the content of the files that are not binaries, by name.
	Boot(id plugins.InstanceID, files map[string][]byte) error
	Wipe(id plugins.InstanceID)
}

// Cloud holds the instances. Its exported methods are what the plugin calls.
type Cloud struct {
	hardware Hardware

	mu        sync.Mutex
	instances map[plugins.InstanceID]plugins.Instance
	acquired  int
	calls     int
}

// Serve answers the plugins of the local cloud that has the given endpoint,
// until stop is called and they have hung up.
func Serve(endpoint string, hardware Hardware) (calls func() int, stop func() error, err error) {
	cloud := &Cloud{hardware: hardware, instances: map[plugins.InstanceID]plugins.Instance{}}
	server := rpc.NewServer()
	if err := server.Register(cloud); err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("unix", socketFor(endpoint))
	if err != nil {
		return nil, nil, err
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			switch conn, err := listener.Accept(); {
			case err == nil:
				serving.Go(func() { server.ServeConn(conn) })
			case errors.Is(err, net.ErrClosed):
				return
			default:
				// The hosted agents may have every descriptor for a while.
				time.Sleep(100 * time.Millisecond)
			}
		}
	})
	calls = func() int {
		cloud.mu.Lock()
		defer cloud.mu.Unlock()
		return cloud.calls
	}
	return calls, func() error { defer serving.Wait(); return listener.Close() }, nil
}

func socketFor(endpoint string) string { return filepath.Join(filepath.Dir(endpoint), "instant.sock") }

const idPrefix = "instant-"

func idFor(claim plugins.Claim) plugins.InstanceID { return plugins.InstanceID(idPrefix + claim) }

// begin counts a call, and locks the cloud for it.
func (c *Cloud) begin() (end func()) {
	c.mu.Lock()
	c.calls++
	return c.mu.Unlock
}

// Zones is only counted: the zones are the local cloud's.
func (c *Cloud) Zones(_ bool, _ *bool) error {
	c.begin()()
	return nil
}

// Acquire makes an instance with as much to say as a small server has.
func (c *Cloud) Acquire(req plugins.AcquireRequest, acquired *plugins.Instance) error {
	defer c.begin()()
	id := idFor(req.Mark.Claim)
	if _, exists := c.instances[id]; !exists {
		c.acquired++
		high, low := byte(c.acquired>>8), byte(c.acquired)
		c.instances[id] = plugins.Instance{
			ID: id, Name: fmt.Sprintf("node-%d", c.acquired), State: plugins.StateHeld, Mark: req.Mark,
			Hardware: plugins.Hardware{
				Arch: runtime.GOARCH, Cores: 16, MemMiB: 65536, RootDiskMiB: 480000, Tags: []string{Tag}, Zone: req.Candidate.Hardware.Zone,
			},
			Interfaces: []plugins.Interface{{
				Name: "eth0", MAC: fmt.Sprintf("02:00:00:00:%02x:%02x", high, low),
				Addresses: []netip.Addr{netip.AddrFrom4([4]byte{127, 250, high, low})},
			}},
		}
	}
	*acquired = c.instances[id]
	return nil
}

// Lookup finds a claim's instance.
func (c *Cloud) Lookup(claim plugins.Claim, found *[]plugins.Instance) error {
	defer c.begin()()
	if instance, exists := c.instances[idFor(claim)]; exists {
		*found = append(*found, instance)
	}
	return nil
}

// List returns every instance, since the cloud serves one cluster.
func (c *Cloud) List(_ plugins.ClusterID, found *[]plugins.Instance) error {
	defer c.begin()()
	*found = slices.Collect(maps.Values(c.instances))
	return nil
}

var errNotHeld = errors.New("the claim holds no instance")

// Mark marks the instance of the mark's claim.
func (c *Cloud) Mark(mark plugins.Mark, _ *bool) error {
	defer c.begin()()
	instance, exists := c.instances[idFor(mark.Claim)]
	if !exists {
		return errNotHeld
	}
	instance.Mark = mark
	c.instances[instance.ID] = instance
	return nil
}

// Start boots an instance, unless it has been booted before.
func (c *Cloud) Start(req plugins.StartRequest, _ *bool) error {
	defer c.begin()()
	instance, exists := c.instances[req.Instance]
	if !exists {
		return errNotHeld
	}
	if instance.State != plugins.StateHeld {
		return nil
	}
	files := map[string][]byte{}
	for _, file := range req.Files {
		files[file.Name] = file.Content
	}
	instance.State = plugins.StateRunning
	c.instances[instance.ID] = instance
	return c.hardware.Boot(instance.ID, files)
}

// Release wipes and deletes the instance of a claim.
func (c *Cloud) Release(claim plugins.Claim, _ *bool) error {
	end := c.begin()
	delete(c.instances, idFor(claim))
	end()
	c.hardware.Wipe(idFor(claim))
	return nil
}
