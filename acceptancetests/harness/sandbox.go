package harness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// slots keeps parallel tests from starving each other's elections of CPU.
var slots = make(chan struct{}, runtime.NumCPU()+1)

// Sandbox is an operator's account of a test's own: a home folder, client
// files, and whatever is bootstrapped from them.
type Sandbox struct {
	// Home and Data are the HOME and MUSTER_DATA of every command.
	Home, Data string

	root string

	mu  sync.Mutex
	env []string
	// disturbed holds the nodes that have been frozen or had their power cut.
	disturbed map[string]bool
	maas      *Command
}

// New returns an empty sandbox, once few enough others are in use; a test should
// therefore make only one. When the test ends, its controllers are destroyed,
// and it fails if an instance or a process is left or an agent had a data race.
func New(t testing.TB) *Sandbox {
	t.Helper()
	Binary(t, "muster")
	slots <- struct{}{}
	t.Cleanup(func() { <-slots })

	// Not t.TempDir, whose long name would not fit in a socket's address.
	root, err := os.MkdirTemp("", "muster-")
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		t.Fatal(err)
	}
	s := &Sandbox{root: root, Home: filepath.Join(root, "home"), Data: filepath.Join(root, "data"), disturbed: map[string]bool{}}
	startJanitor(t, root)
	if err := errors.Join(os.Mkdir(s.Home, 0o700), os.Mkdir(s.path("tmp"), 0o700)); err != nil {
		t.Fatal(err)
	}
	s.env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + s.Home,
		"MUSTER_DATA=" + s.Data,
		"TMPDIR=" + s.path("tmp"),
		// Reports go outside the instances' folders, which a release deletes.
		fmt.Sprintf("GORACE=log_path='%s' atexit_sleep_ms=0", s.path("race")),
	}
	if dir := os.Getenv("GOCOVERDIR"); dir != "" {
		s.Setenv("GOCOVERDIR", dir)
	}
	t.Cleanup(func() { s.cleanUp(t) })
	return s
}

// Setenv sets a variable for later commands, which inherit only PATH from the test.
func (s *Sandbox) Setenv(name, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.env = append(s.env, name+"="+value)
}

// Controllers returns the names of the controllers that the client knows, sorted.
func (s *Sandbox) Controllers(t testing.TB) []string {
	t.Helper()
	var listing struct {
		Controllers map[string]struct{} `json:"controllers"`
	}
	if err := s.decode(t, &listing, "controllers"); err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(maps.Keys(listing.Controllers))
}

// Instances returns the ids of the local cloud's instances, sorted.
func (s *Sandbox) Instances() []string {
	var ids []string
	for _, dir := range folders(s.localDir()) {
		ids = append(ids, filepath.Base(dir))
	}
	return ids
}

func (s *Sandbox) path(name ...string) string {
	return filepath.Join(s.root, filepath.Join(name...))
}

func (s *Sandbox) localDir() string { return filepath.Join(s.Data, "local") }

func folders(parent string) []string {
	// A cloud that has never been used has no folder.
	entries, _ := os.ReadDir(parent)
	var dirs []string
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			dirs = append(dirs, filepath.Join(parent, entry.Name()))
		}
	}
	return dirs
}

func (s *Sandbox) cleanUp(t testing.TB) {
	defer s.checkRaces(t)
	if t.Failed() {
		s.describe(t)
		return
	}
	defer func() {
		if t.Failed() {
			s.describe(t)
		}
	}()
	s.revive(t)
	for _, name := range s.Controllers(t) {
		s.MustRun(t, "destroy-controller", name, "--destroy-all-models", "--no-prompt")
	}
	if left := s.Instances(); len(left) > 0 {
		t.Errorf("instances are left after destroy-controller: %v", left)
	}
	s.stopMAAS(t)
	s.WaitForNoProcesses(t)
}

func (s *Sandbox) checkRaces(t testing.TB) {
	entries, _ := os.ReadDir(s.root)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "race.") {
			report, _ := os.ReadFile(s.path(entry.Name()))
			t.Errorf("the race detector reported:\n%s", report)
		}
	}
	// An agent that was started without GORACE reports to its log.
	for _, node := range s.nodes() {
		if _, report, found := strings.Cut(node.Log(), "WARNING: DATA RACE"); found {
			t.Errorf("the agent in %s logged a data race:%s", node.Dir, report)
		}
	}
}

// describe logs what someone needs to understand a failure.
func (s *Sandbox) describe(t testing.TB) {
	const tailLines = 40
	t.Log(s.Run(t, "status"))
	for _, node := range s.nodes() {
		lines := strings.Split(strings.TrimSpace(node.Log()), "\n")
		tail := strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
		t.Logf("%s (running: %t):\n%s", filepath.Base(node.Dir), node.Running(), cmp.Or(tail, "no log"))
	}
}
