package apiserver

import (
	"net/http"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/controller/api"
)

func newCharmService(s *services) *api.CharmService {
	c := s.config
	return &api.CharmService{Store: c.Replica.Store(), Binaries: s.binaries, Blobs: c.Agent.Dir().Blobs(), Clock: c.Clock}
}

func charmRoutes(t table, s *services) {
	t.path(http.MethodPut, agentapi.CharmPath, writers, s.charms.ServeUpload)
}
