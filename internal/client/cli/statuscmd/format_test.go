package statuscmd

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/statusfilter"
	"github.com/muster-ha/muster/internal/client/clientstore"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func sample(t testing.TB) report { return reportFrom(t, "status-response.json") }

func reportFrom(t testing.TB, name string) report {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	response := &musterv1.StatusResponse{}
	if err := protojson.Unmarshal(text, response); err != nil {
		t.Fatal(err)
	}
	return report{StatusResponse: response, controller: "prod", times: describe.LocalTimes(time.FixedZone("", 3600))}
}

func golden[T any](t *testing.T, name string, write func(io.Writer, T) error, value T) {
	t.Helper()
	var got strings.Builder
	if err := write(&got, value); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("%s:\n%s", name, diff)
	}
}

func TestStatusFormats(t *testing.T) {
	for _, format := range []string{"tabular", "yaml", "json", "line", "summary"} {
		golden(t, "status-"+format, statusFormats()[format], sample(t))
	}
}

func TestShowMachineListsAttemptsAndStaleness(t *testing.T) {
	r := sample(t)
	r.Machines, r.attempts, r.times = r.Machines[1:2], true, describe.Times(true)
	r.Stale = &musterv1.Staleness{Reason: "no quorum"}
	golden(t, "show-machine", machinesFormats()["yaml"], r)
}

func TestControllerFormats(t *testing.T) {
	record := clientstore.Controller{Name: "prod", UUID: "c0ffee", Cloud: "maas", User: "admin", CurrentModel: "controller"}
	cluster := &musterv1.GetControllerResponse{
		Version: "0.1.0", Access: "superuser", ApiAddresses: []string{"10.0.0.10:17070"},
		Machines: sample(t).Machines[:2],
		Members:  []*musterv1.Member{{Id: "m-0", Machine: "0", Voter: true}, {Id: "m-orphan"}},
		Models:   []*musterv1.ModelSummary{{Name: "controller", Uuid: "beef", MachineCount: 3, CoreCount: 4}},
	}
	golden(t, "show-controller", command.YAML, viewController(record, cluster))
	record.Cached = countsOf(cluster)
	list := controllerList{Current: "prod", Controllers: map[string]controllerItem{
		"prod": itemOf(record), "new": itemOf(clientstore.Controller{Cloud: "local"}),
	}}
	golden(t, "controllers", writeControllerTable, list)
}

func TestSelectors(t *testing.T) {
	for patterns, want := range map[string]string{
		"10":          "10 10/lxd/2 10/lxd/11",
		"10/lxd/1*":   "10/lxd/11",
		"controller":  "0 2",
		"error node*": "0 2",
		"7":           "",
	} {
		var got []string
		r := sample(t)
		statusfilter.Selectors(strings.Fields(patterns)).Apply(r.StatusResponse)
		for _, m := range r.Machines {
			got = append(got, m.GetId())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s selects %v, want %s", patterns, got, want)
		}
	}
}

func BenchmarkTenThousandMachines(b *testing.B) {
	r := sample(b)
	first := r.Machines[0]
	r.Machines = nil
	for i := range 10_000 {
		m := proto.CloneOf(first)
		m.Id = strconv.Itoa(i)
		r.Machines = append(r.Machines, m)
	}
	for _, format := range []string{"json", "tabular", "yaml"} {
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				if err := statusFormats()[format](io.Discard, r); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
