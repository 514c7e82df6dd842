package hooktool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/juju/errors"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/hooktool"
)

// unit stands for the uniter and for the hook's files, and writes down what it is asked to change.
type unit struct {
	story strings.Builder
	epoch uint64
	// deposed has the controllers refuse the leader's changes.
	deposed bool
	input   string
}

func (u *unit) note(what string, value any) {
	encoded, _ := json.Marshal(value)
	fmt.Fprintf(&u.story, "[%s %s]\n", what, encoded)
}

func (u *unit) Lead(context.Context) (uint64, error) { return u.epoch, nil }

func (u *unit) SetWorkload(status *domain.WorkloadStatus, version *string) {
	u.note("reported", domain.UnitChanges{Workload: status, WorkloadVersion: version})
}

func (u *unit) ChangeAsLeader(_ context.Context, changes domain.UnitChanges) error {
	if u.deposed {
		return errors.Forbiddenf("web/1 leads")
	}
	u.note("recorded", changes)
	return nil
}

func (*unit) State(context.Context) (map[string]string, error) {
	return map[string]string{"kept": "1", "old": "2"}, nil
}

func (*unit) Application(_ context.Context, withRelated bool) (*musterv1.GetUnitApplicationResponse, error) {
	since := timestamppb.New(time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC))
	waiting := &musterv1.WorkloadStatus{State: musterv1.WorkloadState_WORKLOAD_STATE_WAITING, Message: "for a machine", Since: since}
	own := &musterv1.Application{Name: "web", Status: waiting, Units: []*musterv1.Unit{
		{Name: "web/0", Life: musterv1.Life_LIFE_ALIVE, Workload: waiting},
		{Name: "web/1", Life: musterv1.Life_LIFE_DYING, Workload: waiting},
	}}
	db := &musterv1.Application{Name: "pg", Life: musterv1.Life_LIFE_ALIVE, Status: waiting, Units: []*musterv1.Unit{
		{Name: "pg/0", Life: musterv1.Life_LIFE_ALIVE, Workload: waiting},
	}}
	if !withRelated {
		return &musterv1.GetUnitApplicationResponse{Application: own}, nil
	}
	return &musterv1.GetUnitApplicationResponse{Application: own, Related: map[string]*musterv1.RelatedApplications{
		"db": {Applications: []*musterv1.Application{db}}, "ring": {Applications: []*musterv1.Application{own}},
	}}, nil
}

func (*unit) Credential(context.Context) (*musterv1.GetCloudCredentialResponse, error) {
	return &musterv1.GetCloudCredentialResponse{Type: "maas", Name: "rack", AuthType: "oauth1", Attributes: map[string]string{"maas-oauth": "a:b:c"}}, nil
}

func (*unit) Resource(_ context.Context, name string) (string, error) {
	return "/resources/" + name, nil
}
func (*unit) StorageLocation(id domain.StorageID) string { return "/srv/" + string(id) }
func (u *unit) Read(string) ([]byte, error)              { return []byte(u.input), nil }

func (u *unit) Write(path, content string) error {
	u.note("wrote "+path, content)
	return nil
}

// config describes a hook of web/0, which leads.
func (u *unit) config() hooktool.Config {
	u.epoch = 3
	return hooktool.Config{
		Hook: domain.Hook{Kind: domain.StorageAttached, Storage: "data/0"}, Unit: u,
		Log:         func(level slog.Level, message string) { u.note("logged "+level.String(), message) },
		Environment: domain.HookEnvironment{Address: "192.0.2.9"},
		OtherPorts:  map[domain.UnitName][]domain.OpenPort{"db/0": {{Range: "5432/tcp"}, {Range: "icmp"}}},
		Assignment: domain.UnitAssignment{
			Unit: domain.Unit{
				Key: domain.UnitKey{Name: "web/0"}, Storage: []domain.StorageID{"data/0", "logs/1", "logs/2"},
				Progress: domain.UnitProgress{Storage: []domain.StorageID{"logs/1"}}, Ports: []domain.OpenPort{{Range: "80/tcp"}},
				Workload: &domain.WorkloadStatus{State: domain.WorkloadActive, Message: "ready", Since: time.Unix(1, 0)}, WorkloadVersion: "1.0",
			},
			Goal: domain.UnitGoal{LeaderEpoch: u.epoch},
			Definition: charm.Definition{
				Options: charm.Options{
					"name": {Type: charm.String}, "port": {Type: charm.Int}, "ratio": {Type: charm.Float}, "debug": {Type: charm.Boolean}, "unset": {Type: charm.String},
				},
				Endpoints: map[string]charm.Endpoint{"site": {}, "db": {}}, ExtraBindings: []string{"admin"},
				Storage:   map[string]charm.StorageSpec{"data": {Min: 1, Max: 3}, "logs": {Max: -1}, "disk": {Block: true, Max: 1}},
				Resources: map[string]charm.ResourceSpec{"theme": {}},
			},
			Config:            charm.Config{"name": "no", "port": "9007199254740993", "ratio": "0.5", "debug": "false"},
			LeaderSettings:    map[string]string{"token": "abc"},
			ApplicationStatus: &domain.WorkloadStatus{State: domain.WorkloadActive},
			Bindings:          domain.Bindings{"db": "back", "admin": "absent"},
			Networks: map[string]domain.Network{
				"":     {Devices: []domain.NetworkDevice{{Name: "eth0", MAC: "52:54:00:12:34:56", Addresses: []domain.NetworkAddress{{Address: "10.0.0.5", CIDR: "10.0.0.0/24"}}}}},
				"back": {Devices: []domain.NetworkDevice{{Name: "eth1", Addresses: []domain.NetworkAddress{{Address: "fd00::5"}}}}},
			},
		},
	}
}
