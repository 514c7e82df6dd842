//go:build bench

package bench

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/agent/api"
)

var profiles = flag.String("profiles", "", "a folder for the controllers' CPU and heap profiles")

const mebibyte = 1 << 20

// memory is what the kernel says of a process, in MiB.
type memory struct {
	// anonymous is the heap and stacks. It leaves out the pages of the binary, which
	// the kernel shares between processes and drops when it needs the room.
	anonymous float64
	// peak is the most that was ever resident, with those pages. The kernel keeps
	// no peak of anonymous memory, so this is the upper bound on it.
	peak float64
}

func memoryOf(b *testing.B, pid int) memory {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(b, err)
	field := func(name string) float64 { return numberAfter(b, string(status), name) / 1024 }
	return memory{anonymous: field("RssAnon:"), peak: field("VmHWM:")}
}

// numberAfter reads the line that starts with a name.
func numberAfter(b *testing.B, text, name string) float64 {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == name {
			number, err := strconv.ParseFloat(fields[1], 64)
			must(b, err)
			return number
		}
	}
	b.Fatalf("there is no %s", name)
	return 0
}

func (m memory) String() string {
	return fmt.Sprintf("%.1f MiB of anonymous memory, and had %.1f resident at its peak", m.anonymous, m.peak)
}

func (m memory) orMore(other memory) memory {
	return memory{anonymous: max(m.anonymous, other.anonymous), peak: max(m.peak, other.peak)}
}

// largest returns the most that any running controller has.
func (s *site) largest(b *testing.B) (most memory) {
	for _, node := range s.nodes {
		if node.Running() {
			most = most.orMore(memoryOf(b, probe.Agent(b, node)))
		}
	}
	return most
}

// diskUse is in MiB. The agent's standard error is counted apart, since on a real
// host it goes to the journal.
func diskUse(b *testing.B, node harness.Node) (data, standardError float64) {
	must(b, filepath.WalkDir(node.Dir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		switch {
		case err != nil:
		case entry.Name() == "musterd.log":
			standardError += float64(info.Size()) / mebibyte
		default:
			data += float64(info.Size()) / mebibyte
		}
		return err
	}))
	return data, standardError
}

// introspect fetches a page from one controller. A new client goes first to the
// address that it is given.
func (s *site) introspect(b *testing.B, address, page string) ([]byte, error) {
	client := s.Dial(b, address)
	defer client.Close()
	request, err := http.NewRequestWithContext(harness.Context(b), http.MethodGet, api.BaseURL+"/introspection/"+page, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.HTTPClient().Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %s", page, response.Status, content)
	}
	return content, err
}

func (s *site) metric(b *testing.B, address, name string) float64 {
	page, err := s.introspect(b, address, "metrics")
	must(b, err)
	return numberAfter(b, string(page), name)
}

const (
	termMetric      = "muster_raft_term"
	lastIndexMetric = "muster_raft_last_index"
)

// profile saves a CPU profile of each controller, and then a heap profile, if
// -profiles asks for them.
func (s *site) profile(b *testing.B, name string, span time.Duration) (wait func()) {
	var fetching sync.WaitGroup
	if *profiles == "" {
		return fetching.Wait
	}
	leader := s.leader(b)
	for id, address := range s.addresses(b) {
		if !s.nodes[id].Running() {
			continue
		}
		if id == leader {
			id = "leader"
		}
		fetching.Go(func() {
			for _, kind := range []string{"profile", "heap"} {
				page := "debug/pprof/" + kind
				if kind == "profile" {
					page += fmt.Sprintf("?seconds=%.0f", span.Seconds())
				}
				content, err := s.introspect(b, address, page)
				if err == nil {
					err = os.WriteFile(filepath.Join(*profiles, fmt.Sprintf("%s-%s.%s", name, id, kind)), content, 0o600)
				}
				if err != nil {
					b.Error(err)
				}
			}
		})
	}
	return fetching.Wait
}

// awaitStopped returns once a signal has frozen or ended every thread of a process.
func awaitStopped(b *testing.B, pid int) {
	harness.Eventually(b, "the signal to take effect", func() error {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
		for _, thread := range threads {
			stat, _ := os.ReadFile(thread)
			if _, state, found := strings.Cut(string(stat), ") "); found && !strings.ContainsAny(state[:1], "TZX") {
				return errors.New("a thread still runs")
			}
		}
		return nil
	})
}
