package apiserver

import (
	"fmt"
	"maps"
	"net/http"
	"strings"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/agent/api"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/binaries/blobs"
)

func init() {
	registerPath(http.MethodGet, api.HealthPath, anybody, (*server).serveHealth)
	registerPath(http.MethodGet, blobs.URLPath, downloaders, (*server).serveBinary)
	registerService(v1.NewAgentServiceHandler, map[string]audience{
		v1.AgentServiceJoinProcedure:          joiners,
		v1.AgentServiceAttachProcedure:        formerAgents,
		v1.AgentServiceReportStartedProcedure: agents,
		v1.AgentServiceMarkDeadProcedure:      agents,
		v1.AgentServiceRenewProcedure:         agents,
	})
	registerService(v1.NewMachineServiceHandler, map[string]audience{
		v1.MachineServiceStatusProcedure:            staleReaders,
		v1.MachineServiceWatchMachinesProcedure:     readers,
		v1.MachineServiceAddMachinesProcedure:       writers,
		v1.MachineServiceRemoveMachinesProcedure:    writers,
		v1.MachineServiceRetryProvisioningProcedure: writers,
	})
	registerService(v1.NewControllerServiceHandler, map[string]audience{
		v1.ControllerServiceGetControllerProcedure:       staleReaders,
		v1.ControllerServiceGetControllerConfigProcedure: readers,
		v1.ControllerServiceSetControllerConfigProcedure: writers,
		v1.ControllerServiceEnableHAProcedure:            writers,
		v1.ControllerServiceDestroyProcedure:             writers,
	})
	registerService(v1.NewModelServiceHandler, map[string]audience{
		v1.ModelServiceGetModelConfigProcedure: readers,
		v1.ModelServiceGetConstraintsProcedure: readers,
		v1.ModelServiceSetModelConfigProcedure: writers,
		v1.ModelServiceSetConstraintsProcedure: writers,
	})
	registerService(v1.NewCloudServiceHandler, map[string]audience{
		v1.CloudServiceGetCloudProcedure:         readers,
		v1.CloudServiceUpdateCloudProcedure:      writers,
		v1.CloudServiceListSpacesProcedure:       readers,
		v1.CloudServiceReloadSpacesProcedure:     writers,
		v1.CloudServiceUpdateCredentialProcedure: writers,
	})
}

var (
	mounts []func(*server, *http.ServeMux)
	// audiences says who may call each path. One that ends in a slash covers
	// all below it.
	audiences = map[string]audience{}
)

// registerService serves a Connect service that the server implements. A
// method with no audience can be called by nobody.
func registerService[Service any](handler func(Service, ...connect.HandlerOption) (string, http.Handler), methods map[string]audience) {
	if _, implemented := any(&server{}).(Service); !implemented {
		panic(fmt.Sprintf("the server lacks a method of %T", new(Service)))
	}
	maps.Copy(audiences, methods)
	mounts = append(mounts, func(s *server, mux *http.ServeMux) {
		path, service := handler(any(s).(Service),
			connect.WithConditionalHandlerOptions(optionsForUsers),
			connect.WithInterceptors(connect.UnaryInterceptorFunc(s.translateErrors)),
			connect.WithReadMaxBytes(maxRequestSize))
		mux.Handle(path, s.limitSize(s.checkQuery(service)))
	})
}

// optionsForUsers come before the other options, so that the redactor sees errors last.
func optionsForUsers(method connect.Spec) []connect.HandlerOption {
	if !audienceOf(method.Procedure).isUsers() {
		return nil
	}
	return []connect.HandlerOption{strictCodecs(), connect.WithInterceptors(urlRedactor{})}
}

// registerPath serves plain HTTP. parameters are those that a user's query may have.
func registerPath(method, path string, allowed audience, serve func(*server, http.ResponseWriter, *http.Request), parameters ...string) {
	audiences[path] = allowed
	mounts = append(mounts, func(s *server, mux *http.ServeMux) {
		handler := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { serve(s, w, request) })
		mux.Handle(method+" "+path, s.checkQuery(handler, parameters...))
	})
}

func audienceOf(path string) audience {
	if allowed, listed := audiences[path]; listed {
		return allowed
	}
	for prefix, allowed := range audiences {
		if strings.HasSuffix(prefix, "/") && strings.HasPrefix(path, prefix) {
			return allowed
		}
	}
	return nobody
}

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	for _, mount := range mounts {
		mount(s, mux)
	}
	return mux
}
