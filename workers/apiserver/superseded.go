package apiserver

import (
	"net/http"
	"strconv"

	"github.com/muster-ha/muster/agent/api"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/backup"
)

// changesSomething reports whether a call is one that a superseded cluster refuses.
// A backup is how its newer state is saved, and an engine report only looks.
func changesSomething(path string, allowed audience) bool {
	if path == backup.URLPath || path == v1.RemoteServiceInspectProcedure {
		return false
	}
	if path == v1.ContainerServiceRecordContainerEventProcedure {
		// A host acts on what it has recorded, and could delete a container that the new generation uses.
		return true
	}
	return allowed == writers || allowed == invitees || path == v1.UserServiceResetAdminProcedure
}

// checkSuperseded comes after admission. What a client has seen of a newer
// generation stops only its own changes, and prompts a look: that generation may
// have been destroyed since, and this one restored after it.
func (s *server) checkSuperseded(request *http.Request, who caller, allowed audience) error {
	seen, _ := strconv.ParseUint(request.Header.Get(api.HeaderGeneration), 10, 64)
	if who.access == domain.Superuser {
		s.Fence.Suspect(seen)
	}
	if !changesSomething(request.URL.Path, allowed) {
		return nil
	}
	if err := s.Fence.Check(request.Context()); err != nil || seen <= s.Fence.Generation() {
		return err
	}
	return domain.Conflictf(`this client has seen generation %d of the cluster, and this controller is of generation %d, so nothing was changed; `+
		`run "muster reconnect ADDRESS" with the address of the controller to use`, seen, s.Fence.Generation())
}
