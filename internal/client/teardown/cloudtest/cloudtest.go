// Package cloudtest gives tests a pool of misbehaving servers, behind a real
// plugin process. The pool lasts as long as that process.
package cloudtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

const (
	// Type is the pool's type of cloud.
	Type = "pool"
	// RequestLifetime is so long that a test which waits it out fails.
	RequestLifetime = time.Hour

	pluginName = "muster-provider-" + Type
	// basicType is the pool behind a plugin that cannot inspect or erase.
	basicType = "basic-pool"
	basicName = "muster-provider-" + basicType
)

// Main is TestMain. It runs the tests with the pool's plugin installed, which
// is the test binary under another name.
func Main(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case pluginName:
		plugins.Serve(inspector{&provider{}})
		return
	case basicName:
		plugins.Serve(&provider{})
		return
	}
	dir, err := os.MkdirTemp("", "cloudtest")
	if err == nil {
		err = install(dir)
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func install(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	content, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, pluginName), content, 0o700); err != nil {
		return err
	}
	if err := os.Link(filepath.Join(dir, pluginName), filepath.Join(dir, basicName)); err != nil {
		return err
	}
	return os.Setenv("MUSTER_PLUGIN_PATH", dir)
}

// Spec returns a cloud whose every plugin process starts with these nodes.
func Spec(t *testing.T, nodes ...Node) plugins.Cloud {
	t.Helper()
	encoded, err := json.Marshal(nodes)
	if err != nil {
		t.Fatal(err)
	}
	return plugins.Cloud{Name: Type, Config: map[string]string{nodesKey: string(encoded)}}
}

// Start returns a pool of nodes, which ends with the test.
func Start(t *testing.T, nodes ...Node) *pluginhost.Host {
	t.Helper()
	return start(t, Type, nodes)
}

// StartBasic is Start with a plugin that cannot be asked about one instance.
func StartBasic(t *testing.T, nodes ...Node) *pluginhost.Host {
	t.Helper()
	return start(t, basicType, nodes)
}

func start(t *testing.T, cloudType string, nodes []Node) *pluginhost.Host {
	t.Helper()
	path, err := pluginhost.Find(cloudType)
	if err != nil {
		t.Fatal(err)
	}
	host := pluginhost.New(pluginhost.Config{Path: path, Cloud: Spec(t, nodes...)})
	t.Cleanup(host.Close)
	return host
}

// WantMarked fails the test unless exactly these nodes bear a cluster's mark.
func WantMarked(t *testing.T, pool teardown.Provider, cluster plugins.ClusterID, want ...plugins.InstanceID) {
	t.Helper()
	instances, err := pool.List(t.Context(), cluster)
	if err != nil {
		t.Fatal(err)
	}
	var got []plugins.InstanceID
	for _, instance := range instances {
		got = append(got, instance.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("cluster %s holds %v, want %v", cluster, got, want)
	}
}

// Progress records what it is told.
type Progress struct {
	// OnSet, if set, is told of each state as it is reported.
	OnSet func(state string)

	mu    sync.Mutex
	ended []string
}

// Set hands a state to OnSet.
func (p *Progress) Set(_, state string) {
	if p.OnSet != nil {
		p.OnSet(state)
	}
}

// Done records how a subject ended.
func (p *Progress) Done(_, state string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = append(p.ended, state)
}

// Ended returns the states given to Done, in order.
func (p *Progress) Ended() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.ended)
}
