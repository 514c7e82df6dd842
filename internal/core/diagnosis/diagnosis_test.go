package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// healthy is three controllers, and machine 3 with its instance.
func healthy() Evidence {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	e := Evidence{Now: now, CAExpires: now.Add(9000 * day), Health: map[domain.MemberID]domain.Health{}}
	e.Controllers.Cluster.Generation = 1
	machine := func(id domain.MachineID) domain.Machine {
		return domain.Machine{Key: domain.MachineKey{ID: id}, Life: domain.Alive, Agent: &domain.Agent{}, Since: now}
	}
	for _, id := range []domain.MachineID{"0", "1", "2"} {
		controller, member := machine(id), domain.MemberID("m"+id)
		controller.Controller = &domain.Role{Member: member}
		e.Controllers.Machines = append(e.Controllers.Machines, domain.Controller{Machine: controller})
		e.Controllers.Membership.Members = append(e.Controllers.Membership.Members, domain.Member{ID: member, Voter: true})
		e.Health[member] = domain.Health{Reachable: true, CaughtUp: true}
		e.Clocks = append(e.Clocks, ClockReading{Machine: id})
		e.SelfReports = append(e.SelfReports, SelfReport{Machine: id, DiskFree: 1 << 35, CertificateLeft: 200 * day, CertificateLifetime: 365 * day})
	}
	e.Machines = []Machine{{Machine: machine("3"), Model: domain.ControllerModelName, Patience: time.Hour}}
	e.Listings = []Listing{{
		Cloud: "c", Holdings: Holdings{"known": "i"},
		Instances: []plugins.Instance{{ID: "i", Mark: plugins.Mark{Claim: "known", Generation: 1}}},
	}}
	return e
}

func TestDiagnose(t *testing.T) {
	waiting := func(e *Evidence) *Machine {
		m := &e.Machines[0]
		m.Agent, m.Obstacle = nil, &domain.Failure{Kind: domain.FailureKind(plugins.NoCapacity), Message: "no node"}
		return m
	}
	rest := func(e *Evidence) {
		e.Controllers.Machines[2].Controller.Maintenance = &domain.Maintenance{Left: time.Hour}
	}
	recorded := func(attempt domain.Attempt) func(*Evidence) {
		return func(e *Evidence) {
			attempt.Claim, e.Listings[0].Holdings = "known", Holdings{}
			e.Listings[0].Holdings.Add([]domain.Attempt{attempt})
		}
	}
	endpoint := func(url string) func(*Evidence) { return func(e *Evidence) { e.Listings[0].Endpoint = url } }
	mark := func(e *Evidence) *plugins.Mark { return &e.Listings[0].Instances[0].Mark }
	for name, test := range map[string]struct {
		change func(*Evidence)
		want   string
	}{
		"healthy":            {func(*Evidence) {}, ""},
		"one silent":         {func(e *Evidence) { e.Clocks, e.SelfReports = e.Clocks[:2], e.SelfReports[:2] }, "warning quorum, problem controllers machine 2"},
		"one in maintenance": {rest, "warning quorum, warning controllers machine 2"},
		"one in maintenance, and off": {func(e *Evidence) {
			rest(e)
			e.Clocks, e.SelfReports = e.Clocks[:2], e.SelfReports[:2]
		}, "warning quorum, warning controllers machine 2"},
		"one in maintenance, and another silent": {func(e *Evidence) {
			rest(e)
			e.Clocks, e.SelfReports = e.Clocks[1:], e.SelfReports[1:]
		}, "problem quorum, problem controllers machine 0, warning controllers machine 2"},
		"no report":                {func(e *Evidence) { e.SelfReports = e.SelfReports[:2] }, "warning disks machine 2"},
		"no quorum":                {func(e *Evidence) { e.Stale = true }, "problem quorum"},
		"destroying":               {func(e *Evidence) { e.Controllers.Cluster.Destroying = true }, "problem controllers"},
		"lag":                      {func(e *Evidence) { e.Health["m1"] = domain.Health{Lag: 5000} }, "warning lag machine 1"},
		"a clock off":              {func(e *Evidence) { e.Clocks[1].Offset = -time.Hour }, "warning clocks machine 1"},
		"the observer's own off":   {func(e *Evidence) { e.Clocks[1].Offset, e.Clocks[2].Offset = time.Hour, time.Hour }, "warning clocks machine 0"},
		"a slow answer":            {func(e *Evidence) { e.Clocks[1].Offset, e.Clocks[1].Margin = 32*time.Second, 3*time.Second }, ""},
		"a disk low":               {func(e *Evidence) { e.SelfReports[0].DiskFree = 1 << 30 }, "warning disks machine 0"},
		"a disk nearly full":       {func(e *Evidence) { e.SelfReports[0].DiskFree = 1 << 20 }, "problem disks machine 0"},
		"renewal failing":          {func(e *Evidence) { e.SelfReports[2].CertificateLeft = day }, "problem certificates machine 2"},
		"an old CA":                {func(e *Evidence) { e.CAExpires = e.Now.Add(day) }, "problem certificates the CA"},
		"a plugin failing":         {func(e *Evidence) { e.SelfReports[1].PluginFaults = map[domain.CloudName]string{"c": "no"} }, "problem plugins machine 1"},
		"an agent down":            {func(e *Evidence) { e.Machines[0].Down = true }, "problem machines machine 3"},
		"waiting":                  {func(e *Evidence) { waiting(e) }, "warning machines machine 3"},
		"waiting too long":         {func(e *Evidence) { waiting(e).Since = e.Now.Add(-day) }, "problem machines machine 3"},
		"halted":                   {func(e *Evidence) { waiting(e).Halted = true }, "problem machines machine 3"},
		"held":                     {func(e *Evidence) { e.Machines[0].Held = true }, "problem machines machine 3"},
		"being released":           {func(e *Evidence) { e.Machines[0].Life = domain.Dead }, ""},
		"never released":           {func(e *Evidence) { e.Machines[0].Life, e.Machines[0].Since = domain.Dead, e.Now.Add(-day) }, "problem machines machine 3"},
		"lost, and so down":        {func(e *Evidence) { e.Machines[0].Attempt.Lost, e.Machines[0].Down = true, true }, "problem instances machine 3"},
		"unknown":                  {func(e *Evidence) { mark(e).Claim = "other" }, "problem instances instance i"},
		"unknown without quorum":   {func(e *Evidence) { mark(e).Claim, e.Stale = "other", true }, "problem quorum, warning instances instance i"},
		"kept":                     {func(e *Evidence) { mark(e).Claim, mark(e).Keep = "other", true }, ""},
		"believed released":        {recorded(domain.Attempt{Phase: domain.Released, Instance: plugins.Instance{ID: "i"}}), "problem instances instance i"},
		"about to be swept":        {recorded(domain.Attempt{Phase: domain.Released, Doubt: domain.Doubt{Acquire: true}}), ""},
		"a second under one claim": {recorded(domain.Attempt{Phase: domain.Joined, Instance: plugins.Instance{ID: "j"}}), "problem instances instance i"},
		"an empty listing": {func(e *Evidence) {
			e.Listings[0].Instances, e.Machines[0].Attempt = nil, domain.Attempt{Cloud: "c", Phase: domain.Joined}
		}, "warning instances cloud c"},
		"plain HTTP":             {endpoint("http://maas.example.com:5240/MAAS"), "warning plugins cloud c"},
		"plain HTTP on loopback": {endpoint("http://[::1]:5240/MAAS"), ""},
		"HTTPS":                  {endpoint("https://maas.example.com:5443/MAAS"), ""},
		"not listed":             {func(e *Evidence) { e.Listings[0].Fault = "no" }, "problem instances cloud c"},
		"another still fenced":   {func(e *Evidence) { e.SelfReports[1].Superseded.Generation = 2 }, "problem fencing"},
		"fenced":                 {func(e *Evidence) { mark(e).Claim, mark(e).Generation, e.Superseded.Generation = "other", 2, 2 }, "problem fencing"},
	} {
		t.Run(name, func(t *testing.T) {
			evidence := healthy()
			test.change(&evidence)
			checkQuick(t, evidence)
			var got []string
			for _, finding := range Diagnose(evidence) {
				if (finding.Severity == OK) != (finding.NextStep == "") {
					t.Errorf("%+v has the wrong next step", finding)
				}
				if finding.Severity != OK {
					got = append(got, strings.TrimSpace(fmt.Sprint(finding.Severity, " ", finding.Check, " ", finding.Subject)))
				}
			}
			if strings.Join(got, ", ") != test.want {
				t.Errorf("found %q; want %q", got, test.want)
			}
		})
	}
}

func TestClientFindings(t *testing.T) {
	got := []Severity{ClientCertificate(900 * day).Severity, ClientCertificate(day).Severity, ClientCertificate(-day).Severity}
	if !slices.Equal(got, []Severity{OK, Warning, Problem}) {
		t.Errorf("certificates were judged %v", got)
	}
	now := time.Now()
	if found := ClientClock(now, now.Add(-2*time.Minute), now); found != nil {
		t.Errorf("a slow answer was taken for skew: %v", found)
	}
	if found := ClientClock(now.Add(time.Hour), now, now); len(found) != 1 || !strings.Contains(found[0].Message, "60 minutes behind") {
		t.Errorf("an hour of skew gave %v", found)
	}
}
