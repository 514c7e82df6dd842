package store

import (
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func (w *logWriter) groups() {
	const model = "site-uuid"
	declare := func(groups ...declaration.Group) Declare {
		return Declare{Model: model, Declaration: declaration.Declaration{Machines: groups}, Options: declaration.Options{Prune: true}}
	}
	claim := func(id domain.MachineID) Progress {
		return Progress{Event: domain.Event{
			Kind: domain.EventClaimed, Machine: domain.MachineKey{Model: model, ID: id}, Claim: plugins.Claim("claim-site" + id),
			Candidate: plugins.Candidate{ID: "id-site" + string(id), Hardware: plugins.Hardware{Zone: "a"}},
		}}
	}
	operator(w, AddModel{UUID: model, Name: "site"})
	osd := declaration.Group{
		Label: "osd", Count: 3, Placements: parsePlacements(w.fixture, "zone=a,zone=b"), OnePerZone: true, Pool: "storage", UserData: "packages: [jq]",
		Containers: []declaration.Group{{Label: "mon", Counts: []int{1, 0}}},
	}
	spare := declaration.Group{Label: "spare", Count: 1, Unlabelled: true}
	operator(w, declare(osd, spare))
	system(w, claim("0"))
	mistake(w, claim("2"))
	osd.Label, osd.RenamedFrom, osd.Pool, osd.UserData = "ceph", []string{"osd"}, "fast", "packages: [lvm2]"
	osd.Count, osd.Placements = 2, osd.Placements[:1]
	operator(w, declare(osd, spare))
}
