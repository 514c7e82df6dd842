package store

import (
	"strings"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// bundleOf takes the machines' names, and for each application "name: " and a placement for each unit.
func bundleOf(f *fixture, machines string, applications ...string) DeployBundle {
	f.Helper()
	archive := webCharm("bundled", func(d *charm.Definition) {
		d.Endpoints["backend"] = charm.Endpoint{Role: charm.Requires, Interface: "http"}
	})
	command := DeployBundle{
		Declare: Declare{Model: fixtureModel}, Supplies: map[domain.ApplicationName]Supply{}, Charms: map[domain.Digest]domain.Charm{archive.SHA256: archive},
	}
	groups := &command.Declare.Declaration.Machines
	for label := range strings.FieldsSeq(machines) {
		*groups = append(*groups, declaration.Group{Label: label, Count: 1})
	}
	for _, text := range applications {
		name, places, _ := strings.Cut(text, ": ")
		application := declaration.Application{Name: domain.ApplicationName(name), Charm: declaration.CharmChoice{SHA256: archive.SHA256}}
		for place := range strings.FieldsSeq(places) {
			target, err := declaration.ParseTarget(place, *groups)
			if err != nil {
				f.Fatal(err)
			}
			application.To, application.Units = append(application.To, target), application.Units+1
		}
		command.Workloads.Applications = append(command.Workloads.Applications, application)
		command.Supplies[application.Name] = Supply{UUID: domain.ApplicationUUID(name), Revision: domain.CharmRevision{SHA256: archive.SHA256, Origin: domain.LocalCharm}}
	}
	return command
}
