package store

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// BenchmarkReports is what each replica spends on a batch of agents' reports.
func BenchmarkReports(b *testing.B) {
	const machines = 32
	s, err := Open(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	var index uint64
	var batch []Entry
	add := func(envelope Envelope, err error) {
		command, _ := json.Marshal(envelope)
		if index++; err != nil {
			b.Fatal(err)
		}
		batch = append(batch, Entry{Index: index, Command: command})
	}
	apply := func() {
		outcomes, err := s.Apply(batch)
		if batch = nil; err != nil || outcomes[len(outcomes)-1].Refusal != nil {
			b.Fatal(outcomes, err)
		}
	}
	add(Seal(Origin{}, Initialise{Seed: domain.Seed{
		Cluster: domain.Cluster{UUID: "cluster", Generation: 1}, Model: domain.Model{UUID: fixtureModel}, Cloud: domain.Cloud{Name: "cloud"},
		Attempt: domain.Attempt{Claim: "first", Instance: nodeNamed("first")},
	}}))
	add(Seal(Origin{}, AddMachines{Model: fixtureModel, Count: machines}))
	var claims []plugins.Claim
	for number := range machines {
		id := fmt.Sprint(1 + number)
		event := domain.Event{Machine: keyOf(domain.MachineID(id)), Claim: domain.NewClaim(), Candidate: plugins.Candidate{ID: id}, Instance: nodeNamed(id)}
		for _, event.Kind = range []domain.EventKind{domain.EventClaimed, domain.EventAcquired} {
			add(Seal(Origin{}, Progress{event}))
		}
		claims = append(claims, event.Claim)
	}
	for b.Loop() {
		for _, claim := range claims {
			add(Seal(Origin{}, ReportStarted{Claim: claim, Agent: domain.Agent{Version: fmt.Sprint(index)}}))
		}
		apply()
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*machines), "µs/report")
}
