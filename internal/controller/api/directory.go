package api

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/controller/unitfeed"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Directory keeps the controllers' addresses ready for the headers of every reply, and
// wakes the agents' streams when their assignments may have changed.
type Directory struct {
	Store   *store.Store
	Replica *replica.Replica

	addresses notify.Value[addresses]
	// agentSettings is set when something changes that is in every agent's assignment.
	agentSettings notify.Value[struct{}]
	// unitSettings is what each model contributes to what agents are told of their units.
	unitSettings notify.Value[[]unitfeed.Model]
}

// addresses are in the form that the headers carry.
type addresses struct {
	forUsers, forAgents string
	generation          string
	authority           string
	byMember            map[domain.MemberID]string
}

// Run follows the controllers and the settings. It wakes the streams
// of ordinary agents only for what concerns them, since there may be thousands.
func (d *Directory) Run(ctx context.Context) error {
	watch := d.Store.Watch(store.Controllers(), store.Settings())
	defer watch.Close()
	previous := ""
	for {
		err := d.Store.View(ctx, func(r store.Reader) error {
			controllers, err := r.Controllers()
			if err != nil {
				return err
			}
			rotation, err := r.Rotation()
			if err != nil {
				return err
			}
			next := addresses{
				authority:  authorityHeader(rotation, controllers.Cluster),
				forUsers:   strings.Join(controllers.APIAddresses(""), ","),
				forAgents:  strings.Join(controllers.AgentAddresses(), ","),
				generation: strconv.FormatUint(controllers.Cluster.Generation, 10),
				byMember:   map[domain.MemberID]string{},
			}
			for _, machine := range controllers.Machines {
				next.byMember[machine.Member()] = strings.Join(controllers.ListenAddresses(machine, ""), ",")
			}
			d.addresses.Set(next)

			models, err := r.Models()
			if err != nil {
				return err
			}
			summary := fmt.Sprintln(next.forAgents, next.authority, controllers.Cluster.Generation, controllers.Cluster.Settings().CertificateLifetime)
			for _, model := range models {
				settings := model.EffectiveConfig(controllers.Cluster)
				summary += fmt.Sprintln(model.UUID, config.ModelOf(settings).LoggingConfig, keysDigest(settings), controllers.Cluster.RolloutOf(model))
			}
			if summary != previous {
				previous = summary
				d.agentSettings.Set(struct{}{})
			}
			return d.noteUnitSettings(r, controllers.Cluster, models)
		})
		if err != nil {
			return err
		}
		select {
		case <-watch.Changed():
		case <-ctx.Done():
			return nil
		}
	}
}

func (d *Directory) noteUnitSettings(r store.Reader, cluster domain.Cluster, models []domain.Model) error {
	clouds, err := r.Clouds()
	if err != nil {
		return err
	}
	next := lists.Map(models, func(model domain.Model) unitfeed.Model {
		cloud, _ := lists.Find(clouds, func(cloud domain.Cloud) bool { return cloud.Name == model.Cloud })
		return unitfeed.ModelOf(cluster, model, cloud)
	})
	if previous, _ := d.unitSettings.Get(); !reflect.DeepEqual(previous, next) {
		d.unitSettings.Set(next)
	}
	return nil
}

// Advertise tells a caller where the controllers are.
func (d *Directory) Advertise(header http.Header, who Caller) {
	leader, _ := d.Replica.Leader()
	known, _ := d.addresses.Get()
	switch {
	case leader == "":
	case who.IsUser():
		header.Set(agentapi.HeaderControllers, known.forUsers)
		header.Set(agentapi.HeaderGeneration, known.generation)
		header.Set(agentapi.HeaderLeader, known.byMember[leader])
		if known.authority != "" {
			header.Set(agentapi.HeaderAuthority, known.authority)
		}
	default:
		header.Set(agentapi.HeaderControllers, known.forAgents)
	}
}
