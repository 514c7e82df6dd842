package apiserver

import (
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/api"
)

func newUnitService(*services) *api.UnitService { return &api.UnitService{} }

func unitRoutes(t table) {
	t.method(v1.UnitServiceBeginUnitProcedure, agents)
	t.method(v1.UnitServiceReportUnitProcedure, agents)
	t.method(v1.UnitServiceCommitHookProcedure, agents)
	t.method(v1.UnitServiceFinishUnitProcedure, agents)
	t.method(v1.UnitServiceConfirmLeaderProcedure, agents)
	t.method(v1.UnitServiceGetUnitStateProcedure, agents)
	t.method(v1.UnitServiceGetUnitApplicationProcedure, agents)
	t.method(v1.UnitServiceGetCloudCredentialProcedure, agents)
}
