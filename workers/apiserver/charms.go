package apiserver

import "github.com/muster-ha/muster/internal/controller/api"

func newCharmService(*services) *api.CharmService { return &api.CharmService{} }

func charmRoutes(table, *services) {}
