package maassim_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

type recording struct {
	Request struct {
		Method, Path string
		Query, Form  url.Values
	}
	Response struct {
		Status  int
		Headers map[string]string
		Body    any
	}
}

// replay is a recording on its way to a simulator in the matching state.
type replay struct {
	*rig
	recording
	authorization string
	arbitrary     *regexp.Regexp
}

func claimA(r *replay) { r.allocate("system_id=c8rhrw", "agent_name=muster-m1") }

func annotateA(r *replay) {
	claimA(r)
	r.expect(200, r.op("node-a", "set_workload_annotations"), "muster-machine=1")
}

func failA(r *replay) {
	annotateA(r)
	check(r.t, r.Operator.FailDeploys("node-a", 1))
	r.expect(200, r.op("node-a", "deploy"), "distro_series=jammy")
	r.await("node-a", maassim.FailedDeployment)
}

func releaseB(r *replay) {
	r.allocate("system_id=p8fhdw")
	r.release("node-b")
}

func deployB(r *replay) { r.deploy("node-b", "distro_series=jammy") }

func composeVM(r *replay) {
	r.Request.Path = strings.Replace(r.Request.Path, "a3xpdh", r.allocate("zone=default").SystemID, 1)
}

func failing(failure maassim.Failure, first func(*replay)) func(*replay) {
	return func(r *replay) {
		first(r)
		r.Faults.Inject(maassim.Fault{Fail: failure})
	}
}

func anonymous(r *replay) { r.authorization = "" }

// preludes bring about the state that a recording, by number, was taken in.
var preludes = map[string]func(*replay){
	"01": anonymous, "03": anonymous, "04": anonymous,
	"05": func(r *replay) { r.authorization = sign("a:b:c", "n1", time.Now()) },
	"06": func(r *replay) { r.authorization = sign(r.APIKey(r.user), "n1", time.Now().Add(-400*time.Second)) },
	"07": func(r *replay) {
		r.authorization = sign(r.APIKey(r.user), "n1", time.Now())
		_, err := r.send(r.authorization, "GET", "zones/", nil)
		check(r.t, err)
	},
	"25": releaseB, "32": composeVM,
	"33": func(r *replay) {
		composeVM(r)
		r.expect(200, r.op(r.Composed()[0].Hostname, "release"))
	},
	"38": claimA, "39": claimA, "40": releaseB, "41": claimA, "42": claimA, "43": annotateA,
	"44": func(r *replay) { r.expect(200, r.op("node-a", "deploy")) },
	"45": failA, "46": failA, "47": failA, "48": failA, "49": failA,
	"50": func(r *replay) {
		claimA(r)
		r.Operator.StallReleases(maassim.Releasing)
		r.expect(200, r.op("node-a", "release"))
	},
	"51": func(r *replay) { failA(r); r.release("node-a") },
	"52": func(r *replay) { r.as(maassim.OtherUser).allocate("system_id=c8rhrw") },
	"54": func(r *replay) {
		r.expect(200, r.op("node-b", "deploy"))
		eventually(r.t, "node-b has an address", func() bool { return len(r.node("node-b").Addresses) > 0 })
	},
	"55": failing(maassim.PowerFault, releaseB),
	"56": failing(maassim.RackDown, releaseB),
	"57": deployB,
	"58": failing(maassim.NoRackConnection, deployB),
	"59": func(r *replay) {
		deployB(r)
		r.Operator.SetEraseTime(time.Hour)
		r.expect(200, r.op("node-b", "release"))
	},
}

// session is a set of recordings from one MAAS, which its name finds in testdata.
type session struct {
	name     string
	count    int
	config   maassim.Config
	preludes map[string]func(*replay)
	// stillDeploying are the recordings taken in the middle of a deployment.
	stillDeploying []string
	// arbitrary, if set, matches the paths of fields that need only be present.
	arbitrary *regexp.Regexp
}

func TestAnswersAsRecorded(t *testing.T) {
	replayAll(t, session{
		name: "recorded", count: 62, preludes: preludes, stillDeploying: []string{"44", "54"},
		config: maassim.Config{Images: []string{"ubuntu/focal", "ubuntu/jammy"}},
	})
}

func replayAll(t *testing.T, s session) {
	files, err := filepath.Glob("testdata/" + s.name + "/*.json")
	check(t, err)
	if len(files) != s.count {
		t.Fatalf("found %d recordings; want %d", len(files), s.count)
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		t.Run(name, func(t *testing.T) {
			config := s.config
			config.Inventory, config.Booter = inventory(t, s.name), maassim.NoOpBooter()
			if slices.Contains(s.stillDeploying, name[:2]) {
				config.Inventory.DeployTime = time.Hour
			}
			data, err := os.ReadFile(file)
			check(t, err)
			r := &replay{rig: start(t, config), recording: decode[recording](t, string(data)), arbitrary: s.arbitrary}
			r.authorization = r.signature()
			if prelude := s.preludes[name[:2]]; prelude != nil {
				prelude(r)
			}
			path := strings.TrimPrefix(r.Request.Path, "/MAAS/api/2.0/") + "?" + r.Request.Query.Encode()
			got, err := r.send(r.authorization, r.Request.Method, path, r.Request.Form)
			check(t, err)
			r.compare(got)
		})
	}
}

// incidental is the text in errors that depends on the moment, on the order of
// parameters, which the recordings lose, or on the recorded MAAS's mock rack.
// A page's markup is too.
var incidental = regexp.MustCompile(`\d{10}|\[\(.*\)\]|^stand-in (rack: )?|\s*<[^>]*>\s*`)

func (r *replay) compare(got response) {
	want := r.Response
	if got.code != want.Status {
		r.t.Fatalf("got %d %.300s; want %d", got.code, got.body, want.Status)
	}
	for _, name := range []string{"Content-Type", "Retry-After", "WWW-Authenticate"} {
		if got.header.Get(name) != want.Headers[name] {
			r.t.Errorf("%s is %q; want %q", name, got.header.Get(name), want.Headers[name])
		}
	}
	if text, ok := want.Body.(string); ok {
		if incidental.ReplaceAllString(got.body, "") != incidental.ReplaceAllString(text, "") {
			r.t.Errorf("body is %q; want %q", got.body, text)
		}
		return
	}
	body := decode[any](r.t, got.body)
	if want.Status != 200 && !reflect.DeepEqual(body, want.Body) {
		r.t.Errorf("body is %v; want %v", body, want.Body)
	}
	for _, difference := range r.shapeDifferences("", body, want.Body) {
		r.t.Error(difference)
	}
}

// meaningful are the fields whose values, and not only types, must agree.
var meaningful = regexp.MustCompile(`^(\[\d\])?\.(status.*|owner.*|workload_annotations.*|power_.*|osystem|distro_series|` +
	`locked|error_description|architecture|cpu_count|memory|storage|tag_names.*|(zone|pool|pod)\.name|version|capabilities.*|username|is_superuser|count|` +
	`(total|used|available)\..*|events.*\.(type|level|description))$|\.(space|cidr|mode|dhcp_on|gateway_ip|link_connected)$`)

// shapeDifferences requires the same keys, lengths and types throughout.
func (r *replay) shapeDifferences(path string, got, want any) (differences []string) {
	if r.arbitrary != nil && r.arbitrary.MatchString(path) {
		return nil
	}
	differ := func(got, want any) []string {
		g, _ := json.Marshal(got)
		w, _ := json.Marshal(want)
		return []string{fmt.Sprintf("%s is %.600s; want %.600s", path, g, w)}
	}
	if reflect.TypeOf(got) != reflect.TypeOf(want) {
		return differ(got, want)
	}
	switch want := want.(type) {
	case map[string]any:
		got := got.(map[string]any)
		gotKeys, wantKeys := slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))
		if len(gotKeys) > 0 && len(wantKeys) > 0 && strings.Trim(wantKeys[0], "0123456789") == "" {
			// The keys are database ids.
			return r.shapeDifferences(path+".ID", got[gotKeys[0]], want[wantKeys[0]])
		}
		if !slices.Equal(gotKeys, wantKeys) {
			return differ(gotKeys, wantKeys)
		}
		for _, key := range wantKeys {
			differences = append(differences, r.shapeDifferences(path+"."+key, got[key], want[key])...)
		}
	case []any:
		got := got.([]any)
		if len(got) != len(want) {
			return differ(got, want)
		}
		for i := range want {
			differences = append(differences, r.shapeDifferences(fmt.Sprintf("%s[%d]", path, i), got[i], want[i])...)
		}
	default:
		if meaningful.MatchString(path) && got != want {
			return differ(got, want)
		}
	}
	return differences
}
