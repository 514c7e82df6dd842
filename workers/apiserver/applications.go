package apiserver

import (
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/api"
)

func newApplicationService(s *services, observer *api.Observer) *api.ApplicationService {
	return &api.ApplicationService{
		Store: s.config.Replica.Store(), Writer: s.writer, Clouds: s.clouds, Observer: observer, Charms: s.charms,
		Contact: s.contact, Clock: s.config.Clock, SharesHost: s.config.SharesHost,
	}
}

func applicationRoutes(t table) {
	t.method(v1.ApplicationServiceGetApplicationsProcedure, staleReaders)
	t.method(v1.ApplicationServiceWatchApplicationsProcedure, readers)
	t.method(v1.ApplicationServiceGetApplicationConfigProcedure, readers)
	t.method(v1.ApplicationServiceReadUnitLogProcedure, staleReaders)
	t.method(v1.ApplicationServiceDeployProcedure, writers)
	t.method(v1.ApplicationServiceAddUnitsProcedure, writers)
	t.method(v1.ApplicationServiceRemoveUnitsProcedure, writers)
	t.method(v1.ApplicationServiceConfigureApplicationProcedure, writers)
	t.method(v1.ApplicationServiceRefreshProcedure, writers)
	t.method(v1.ApplicationServiceResolveProcedure, writers)
}
