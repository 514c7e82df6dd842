package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// asUser sends a command as alice, and leaves any refusal to the audit log.
func asUser[R any](f *fixture, request string, command Command[R]) {
	f.Helper()
	if _, err := DoFor(f.Context(), f, Origin{User: "alice", Request: domain.RequestID(request)}, command); err != nil && !domain.IsRefusal(err) {
		f.Fatal(err)
	}
}

func (f *fixture) auditLog(query AuditQuery) []AuditEntry {
	return read(f, func(r Reader) ([]AuditEntry, error) { return r.AuditLog(query, 1<<20) })
}

func TestTheAuditLog(t *testing.T) {
	f := newFixture(t)
	auditing := func(value string) SetControllerConfig {
		return SetControllerConfig{ConfigChange{Set: config.Values{config.AuditingKey: value}}}
	}
	asUser(f, "1", AddMachines{Model: fixtureModel, Count: 2})
	asUser(f, "1", AddMachines{Model: fixtureModel, Count: 2})
	asUser(f, "2", RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"9"}})
	asUser(f, "3", SetModelConfig{fixtureModel, ConfigChange{Set: config.Values{"http-proxy": "http://u:secret@proxy"}}})
	asUser(f, "4", SetCredential{Cloud: "cloud", Credential: plugins.Credential{Attributes: map[string]string{"key": "secret"}}})
	asUser(f, "5", auditing("false"))
	asUser(f, "6", AddMachines{Model: fixtureModel, Count: 1})
	asUser(f, "7", auditing("false"))
	asUser(f, "8", SetControllerConfig{ConfigChange{Reset: []string{config.AuditingKey}}})
	asUser(f, "9", Audit{AuditAction: AuditAction{Action: "exec", Machines: []domain.MachineID{"2"}}, Model: fixtureModel})

	var got []string
	for _, entry := range f.auditLog(AuditQuery{}) {
		got = append(got, fmt.Sprintln(entry.User, entry.Action, entry.ModelName, entry.Machines, entry.Details, entry.Refusal != nil))
	}
	want := []string{
		"alice exec controller [2] map[] false\n",
		"alice controller-config  [] map[auditing-enabled:(reset)] false\n",
		"alice controller-config  [] map[auditing-enabled:false] false\n",
		"alice controller-config  [] map[auditing-enabled:false] false\n",
		"alice update-credential  [] map[cloud:cloud] false\n",
		"alice model-config controller [] map[http-proxy:http://(hidden)@proxy] false\n",
		"alice remove-machine controller [9] map[] true\n",
		"alice add-machine controller [1 2] map[] false\n",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for query, want := range map[AuditQuery]int{{Machine: "2"}: 2, {User: "bob"}: 0, {Action: "exec"}: 1, {ModelName: "controller"}: 4} {
		if got := len(f.auditLog(query)); got != want {
			t.Errorf("%+v matches %d entries, want %d", query, got, want)
		}
	}
}

func TestTheAuditLogIsBounded(t *testing.T) {
	f := newFixture(t)
	must(f, SetControllerConfig{ConfigChange{Set: config.Values{"audit-log-max-size": "1M"}}})
	machines := make([]domain.MachineID, 2000)
	for i := range machines {
		machines[i] = "1234567"
	}
	for i := range 100 {
		asUser(f, fmt.Sprint(i), Audit{AuditAction: AuditAction{Action: fmt.Sprint(i), Machines: machines}})
	}
	entries := f.auditLog(AuditQuery{})
	size := entries[0].Position - entries[len(entries)-1].Position
	if entries[0].Action != "99" || size > 1<<20+auditPruneEvery || size < 1<<20-auditPruneEvery {
		t.Errorf("the log holds %d bytes, and ends with %q", size, entries[0].Action)
	}
}

func (f *fixture) snapshots(id domain.MachineID) []StatusSnapshot {
	return read(f, func(r Reader) ([]StatusSnapshot, error) { return r.StatusSnapshots(keyOf(id)) })
}

func TestStatusSnapshotsKeepWhatStatusesComeFrom(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 1})
	failure := &domain.Failure{Kind: domain.DeployFailed, Message: `it said "no"`}
	must(f, Progress{domain.Event{Kind: domain.EventFailed, Machine: keyOf("1"), Claim: f.acquire("1", "bad"), Failure: failure}})
	claim := f.acquire("1", "good")
	for range 2 {
		must(f, ReportStarted{Claim: claim, Agent: domain.Agent{Version: "1.0"}})
	}

	var got []string
	for _, moment := range f.snapshots("1") {
		last := moment.Attempts[0]
		_, current := moment.Current()
		got = append(got, fmt.Sprintf("%d %s %s %t %v %t", last.Number, last.Phase, last.NodeName(), current, moment.Machine.Obstacle, moment.Machine.Started()))
	}
	want := []string{
		"1 claimed bad true <nil> false",
		"1 acquired bad true <nil> false",
		`1 releasing bad false &{deploy-failed it said "no"} false`,
		"2 claimed good true <nil> false",
		"2 acquired good true <nil> false",
		"2 joined good true <nil> true",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	for i := range 3 * keptSnapshots {
		must(f, RecordInstanceStates{[]domain.ObservedInstance{{Claim: claim, Instance: &plugins.Instance{Message: fmt.Sprint("sighting ", i)}}}})
	}
	snapshots := f.snapshots("1")
	newest := snapshots[len(snapshots)-1].Attempts[0].Instance.Message
	if len(snapshots) < keptSnapshots || len(snapshots) > keptSnapshots+prunedSnapshots || !strings.HasSuffix(newest, fmt.Sprint(3*keptSnapshots-1)) {
		t.Errorf("%d moments are kept, up to %q", len(snapshots), newest)
	}
}

func TestAnAdminIsAlwaysLeft(t *testing.T) {
	f := newFixture(t)
	must(f, RescueAdmin{domain.Invitation{User: "admin", Credential: "a"}})
	must(f, RegisterUser{User: "admin", Credential: "a", KeyDigest: "key"})
	must(f, AddUser{domain.Invitation{User: "reader", Credential: "r"}, domain.ReadOnly})
	must(f, RegisterUser{User: "reader", Credential: "r", KeyDigest: "key"})
	must(f, AddUser{domain.Invitation{User: "bob", Credential: "b"}, domain.Superuser})
	refused(f, RemoveUser{"admin"}, "last admin")
	refused(f, ResetUser{domain.Invitation{User: "admin"}}, "last admin")

	must(f, RegisterUser{User: "bob", Credential: "b", KeyDigest: "key"})
	must(f, RegisterUser{User: "bob", Credential: "b", KeyDigest: "key"})
	refused(f, RegisterUser{User: "bob", Credential: "b", KeyDigest: "other"}, "has been used")
	must(f, RemoveUser{"admin"})
	refused(f, RegisterUser{User: "admin", Credential: "a", KeyDigest: "key"}, "withdrawn")
	refused(f, RemoveUser{"bob"}, "last admin")
}
