package uniter

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/juju/clock"
	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/binaries/charmfile"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/internal/machine/hookrun/hookruntest"
	"github.com/muster-ha/muster/internal/machine/unitexec"
	"github.com/muster-ha/muster/internal/machine/unitfeed"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
	"github.com/muster-ha/muster/internal/machine/unithost"
)

const web0, web1 domain.UnitName = "web/0", "web/1"

var errAway = apierror.New(apierror.Unavailable, "no controller answered")

// fixture is a machine with real files and hooks, and stands in for the controllers.
type fixture struct {
	musterv1connect.UnitServiceClient
	t testing.TB
	// work is where hooks leave their traces. Scripts know it as $WORK.
	work     string
	clock    clock.Clock
	feed     unitfeed.Feed
	commands unitexec.Router
	host     *unithost.Host

	mu    sync.Mutex
	units map[domain.UnitName]*domain.UnitAssignment
	blobs map[domain.Digest][]byte
	// failures is the answer to each kind of call, if it is to fail. calls counts them.
	failures map[string]error
	calls    map[string]int
	commits  []domain.HookCommit
	detached bool
	// relation is the only one, if it is not nil, and sequence that of its last change.
	relation *domain.RelationUpdate
	sequence domain.RelationSequence
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{
		t: t, work: t.TempDir(), clock: clock.WallClock, units: map[domain.UnitName]*domain.UnitAssignment{},
		blobs: map[domain.Digest][]byte{}, failures: map[string]error{}, calls: map[string]int{},
	}
	f.host = unithost.New(unithost.Config{Files: unitfiles.Root(t.TempDir()), HookTool: hookruntest.Program(t), Download: f.download, Clock: f.clock})
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) addBlob(content []byte) domain.Digest {
	digest := domain.Digest(fmt.Sprintf("%x", sha256.Sum256(content)))
	f.blobs[digest] = content
	return digest
}

// deploy adds units of a charm that notes each hook in $WORK/hooks, and then runs some branches of a case statement.
func (f *fixture) deploy(branches string, names ...domain.UnitName) {
	folder := f.t.TempDir()
	dispatch := fmt.Sprintf("#!/bin/sh -e\nWORK='%s'\nawait() { until [ -e \"$WORK/$1\" ]; do sleep 0.01; done; }\n"+
		"echo $JUJU_HOOK_NAME >>\"$WORK/hooks\"\ncase $JUJU_HOOK_NAME in\n%s\nesac\n", f.work, branches)
	f.check(os.WriteFile(filepath.Join(folder, "dispatch"), []byte(dispatch), 0o755))
	f.check(os.WriteFile(filepath.Join(folder, "metadata.yaml"), []byte("name: web\n"), 0o644))
	var archive bytes.Buffer
	f.check(charmfile.Pack(folder, &archive))
	f.change(func() {
		revision := domain.CharmRevision{Name: "web", SHA256: f.addBlob(archive.Bytes())}
		for _, name := range names {
			f.units[name] = &domain.UnitAssignment{
				Unit: domain.Unit{Key: domain.UnitKey{Name: name}, Charm: revision}, Application: "uuid",
				Goal:       domain.UnitGoal{Charm: revision.Stamp(), Config: "first"},
				Definition: charm.Definition{Storage: map[string]charm.StorageSpec{"data": {Max: 1}}},
			}
		}
	})
}

// change alters the controllers' records, and sends them to the agent.
func (f *fixture) change(alter func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	alter()
	if f.detached {
		f.feed.Detach()
		return
	}
	update := &musterv1.UnitsUpdate{Complete: true, Environment: []byte("{}"), Changed: map[string][]byte{}}
	for name, assignment := range f.units {
		update.Changed[string(name)], _ = storedjson.Marshal(assignment)
	}
	if f.relation != nil {
		encoded, _ := storedjson.Marshal(f.relation)
		update.Relations = [][]byte{encoded}
	}
	if err := f.feed.Apply(update); err != nil {
		f.t.Error(err)
	}
}

func (f *fixture) start(name domain.UnitName) *Worker {
	w, err := New(Config{
		Unit: name, Application: "uuid", Feed: &f.feed, API: f, APIAddresses: func() []string { return nil },
		Host: f.host, Commands: &f.commands, Clock: f.clock, Logger: slog.New(slog.NewTextHandler(f.t.Output(), nil)),
	})
	f.check(err)
	f.t.Cleanup(func() {
		w.Abandon()
		_ = w.Wait()
	})
	return w
}

func (f *fixture) stop(w *Worker) { f.check(worker.Stop(w)) }

// eventually waits for a condition, which may read the controllers' records.
func (f *fixture) eventually(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		f.mu.Lock()
		held := holds()
		f.mu.Unlock()
		if held {
			return
		}
	}
	f.t.Fatalf("timed out waiting for %s; the hooks were: %s", what, f.read("hooks"))
}

func (f *fixture) awaitStep(w *Worker, prefix string) {
	f.t.Helper()
	f.eventually(prefix, func() bool { return strings.HasPrefix(w.Report()["step"].(string), prefix) })
}

func (f *fixture) awaitStarted(name domain.UnitName) {
	f.t.Helper()
	f.eventually("start", func() bool { return f.units[name].Unit.Progress.Started })
}

func (f *fixture) awaitHooks(want string) {
	f.t.Helper()
	f.eventually(want, func() bool { return f.read("hooks") == want })
}

// read returns the words of a file in $WORK.
func (f *fixture) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(f.work, name))
	return strings.Join(strings.Fields(string(content)), " ")
}

func (f *fixture) want(name, want string) {
	f.t.Helper()
	if got := f.read(name); got != want {
		f.t.Errorf("%s has %q; want %q", name, got, want)
	}
}

func (f *fixture) touch(name string) { f.check(os.WriteFile(filepath.Join(f.work, name), nil, 0o600)) }

func (f *fixture) call(kind string, apply func() error) (err error) {
	f.mu.Lock()
	f.calls[kind]++
	err = f.failures[kind]
	f.mu.Unlock()
	if err == nil {
		f.change(func() { err = apply() })
	}
	return err
}

func (f *fixture) download(_ context.Context, into blobs.Dir, digest domain.Digest) error {
	return f.call("download", func() error { return into.Put(digest, bytes.NewReader(f.blobs[digest])) })
}

func (f *fixture) BeginUnit(_ context.Context, request *musterv1.BeginUnitRequest) (*musterv1.BeginUnitResponse, error) {
	return nil, f.call("begin", func() error {
		f.units[domain.UnitName(request.GetUnit())].Unit.Incarnation = domain.Incarnation(request.GetIncarnation())
		return nil
	})
}

func (f *fixture) ReportUnit(_ context.Context, request *musterv1.ReportUnitRequest) (*musterv1.ReportUnitResponse, error) {
	return nil, f.call("report", func() error {
		var report domain.UnitReport
		err := storedjson.Unmarshal(request.GetReport(), &report)
		if unit := &f.units[report.Unit].Unit; report.Number.Hook > unit.LastHook && report.Number.Compare(unit.LastReport) > 0 {
			unit.LastReport, unit.Running, unit.Obstacle = report.Number, report.Running, report.Obstacle
			unit.Workload = cmp.Or(report.Changes.Workload, unit.Workload)
		}
		return err
	})
}

func (f *fixture) CommitHook(_ context.Context, request *musterv1.CommitHookRequest) (*musterv1.CommitHookResponse, error) {
	return nil, f.call("commit", func() error {
		var commit domain.HookCommit
		err := storedjson.Unmarshal(request.GetCommit(), &commit)
		if len(commit.Changes.State) > 0 && f.failures["state"] != nil {
			return f.failures["state"]
		}
		if unit := &f.units[commit.Unit].Unit; commit.Number > unit.LastHook {
			unit.LastHook, unit.Progress, unit.Failure, unit.Running, unit.Obstacle = commit.Number, commit.Progress, commit.Failure, nil, ""
			unit.Workload = cmp.Or(commit.Changes.Workload, unit.Workload)
			f.commits = append(f.commits, commit)
		}
		return err
	})
}

func (f *fixture) FinishUnit(_ context.Context, request *musterv1.FinishUnitRequest) (*musterv1.FinishUnitResponse, error) {
	return nil, f.call("finish", func() error {
		delete(f.units, domain.UnitName(request.GetUnit()))
		return nil
	})
}

func (f *fixture) ConfirmLeader(context.Context, *musterv1.ConfirmLeaderRequest) (*musterv1.ConfirmLeaderResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls["confirm"]++
	return &musterv1.ConfirmLeaderResponse{Leader: f.failures["lead"] == nil}, f.failures["confirm"]
}

func (f *fixture) GetUnitState(context.Context, *musterv1.GetUnitStateRequest) (*musterv1.GetUnitStateResponse, error) {
	return &musterv1.GetUnitStateResponse{}, nil
}
