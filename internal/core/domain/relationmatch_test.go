package domain

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/plugins"
)

func TestMatchEndpoints(t *testing.T) {
	type endpoints = map[string]charm.Endpoint
	on := func(channels ...string) (platforms []charm.Platform) {
		for _, channel := range channels {
			platforms = append(platforms, charm.Platform{Base: plugins.Base{OS: "ubuntu", Channel: channel}})
		}
		return platforms
	}
	host := charm.Endpoint{Role: charm.Requires, Interface: JujuInfo, ContainerScoped: true}
	charms := map[ApplicationName]charm.Definition{
		"db": {Platforms: on("22.04", "24.04"), Endpoints: endpoints{
			"server": {Role: charm.Provides, Interface: "sql"}, "admin": {Role: charm.Provides, Interface: "sql"},
			"ring": {Role: charm.Peers, Interface: "sql"}, "files": {Role: charm.Provides, Interface: "logs", ContainerScoped: true},
		}},
		"web":     {Platforms: on("20.04"), Endpoints: endpoints{"db": {Role: charm.Requires, Interface: "sql"}}},
		"archive": {Endpoints: endpoints{"in": {Role: charm.Requires, Interface: "logs"}}},
		"logs":    {Subordinate: true, Platforms: on("24.04"), Endpoints: endpoints{"host": host, "in": {Role: charm.Requires, Interface: "logs"}}},
		"audit":   {Subordinate: true, Endpoints: endpoints{JujuInfo: host}},
	}
	side := func(text string) RelationSide {
		ref, err := ParseEndpointRef(text)
		if err != nil {
			t.Fatal(err)
		}
		return RelationSide{EndpointRef: ref, Definition: charms[ref.Application]}
	}
	for asked, want := range map[string]string{
		"web db:admin":      "db:admin web:db, container false",
		"web db":            "in 2 ways; name the endpoints of one: db:admin web:db (interface sql), db:server web:db (interface sql)",
		"web archive":       "web provides juju-info (juju-info); requires db (sql). archive provides juju-info (juju-info); requires in (logs)",
		"web db:files":      "one must provide an interface that the other requires",
		"web db:sever":      `has no endpoint "sever"`,
		"web db:ring":       "db:ring is a peer endpoint",
		"db db":             "cannot relate db to itself",
		"db archive":        "must be a subordinate",
		"db logs":           "db:files logs:in, container true",
		"logs db:juju-info": "db:juju-info logs:host, container true",
		"audit web":         "web:juju-info audit:juju-info, container true",
		"audit logs":        "logs:juju-info audit:juju-info, container true",
		"web logs":          "web runs on ubuntu@20.04 and logs on ubuntu@24.04",
	} {
		a, b, _ := strings.Cut(asked, " ")
		relation, err := MatchEndpoints(side(a), side(b))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s, container %t", relation, relation.ContainerScoped)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", asked, got, want)
		}
	}
}
