package apiserver

import (
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/api"
)

func newUnitService(s *services) *api.UnitService {
	return &api.UnitService{Store: s.config.Replica.Store(), Replica: s.config.Replica, Fence: s.config.Fence}
}

// unitRoutes marks no method as fenced, since an agent would take that refusal for the
// hook's fault. In a superseded cluster the service itself answers each as unavailable.
func unitRoutes(t table) {
	t.method(v1.UnitServiceBeginUnitProcedure, agents)
	t.method(v1.UnitServiceReportUnitProcedure, agents, upTo(api.MaxUnitRequest))
	t.method(v1.UnitServiceCommitHookProcedure, agents, upTo(api.MaxUnitRequest))
	t.method(v1.UnitServiceFinishUnitProcedure, agents)
	t.method(v1.UnitServiceConfirmLeaderProcedure, agents)
	t.method(v1.UnitServiceGetUnitStateProcedure, agents)
	t.method(v1.UnitServiceGetUnitApplicationProcedure, agents)
	t.method(v1.UnitServiceGetCloudCredentialProcedure, agents)
}
