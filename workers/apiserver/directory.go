package apiserver

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// directory is where the controllers are, ready for the headers of every reply.
type directory struct {
	forUsers, forAgents string
	generation          string
	byMember            map[domain.MemberID]string
}

// keepDirectory follows the controllers and the settings. It wakes the streams
// of ordinary agents only for what concerns them, since there may be thousands.
func (s *server) keepDirectory(ctx context.Context) error {
	watch := s.store.Watch(store.Controllers(), store.Settings())
	defer watch.Close()
	told := ""
	for {
		err := s.store.View(ctx, func(r store.Reader) error {
			controllers, err := r.Controllers()
			if err != nil {
				return err
			}
			next := directory{
				forUsers:   strings.Join(controllers.APIAddresses(""), ","),
				forAgents:  strings.Join(controllers.AgentAddresses(), ","),
				generation: strconv.FormatUint(controllers.Cluster.Generation, 10),
				byMember:   map[domain.MemberID]string{},
			}
			for _, machine := range controllers.Machines {
				next.byMember[machine.Member()] = strings.Join(controllers.ListenAddresses(machine, ""), ",")
			}
			s.directory.Set(next)

			models, err := r.Models()
			news := fmt.Sprintln(next.forAgents, controllers.Cluster.Generation, controllers.Cluster.Settings().CertificateLifetime)
			for _, model := range models {
				settings := model.EffectiveConfig(controllers.Cluster)
				news += fmt.Sprintln(model.UUID, config.ModelOf(settings).LoggingConfig, keysDigest(settings), controllers.Cluster.RolloutOf(model))
			}
			if news != told {
				told = news
				s.agentNews.Set(struct{}{})
			}
			return err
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

// advertise tells a caller where the controllers are.
func (s *server) advertise(header http.Header, who caller) {
	leader, _ := s.Replica.Leader()
	known, _ := s.directory.Get()
	switch {
	case leader == "":
	case who.IsUser():
		header.Set(api.HeaderControllers, known.forUsers)
		header.Set(api.HeaderGeneration, known.generation)
		header.Set(api.HeaderLeader, known.byMember[leader])
	default:
		header.Set(api.HeaderControllers, known.forAgents)
	}
}
