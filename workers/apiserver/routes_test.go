package apiserver

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

func TestTheTableAndTheServicesMatchTheProtoFiles(t *testing.T) {
	r := newRouter(newServices(t.Context(), Config{Agent: &agentconfig.Live{}, Replica: &replica.Replica{}}, nil))
	described := map[string]bool{}
	protoregistry.GlobalFiles.RangeFilesByPackage("muster.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				method := service.Methods().Get(j)
				path := fmt.Sprintf("/%s/%s", service.FullName(), method.Name())
				described[path] = true
				switch _, mounted := r.mux.Handler(httptest.NewRequest(http.MethodPost, path, nil)); {
				case mounted == "":
					t.Errorf("%s needs its service in mount, in services.go", path)
				case r.routes.find(path).allowed == nobody:
					t.Errorf("%s needs a row in routes.go", path)
				case r.routes[path].allowed.modelAccess() != "" && !namesAModel(t, r.routes[path], method.Input()):
					t.Errorf(`%s is for a model's users, and needs a string field "model"`, path)
				case r.routes[path].checkedAgain && (method.IsStreamingClient() || method.IsStreamingServer()):
					t.Errorf("%s is a stream, which checkedAgain would leave open to a revoked user", path)
				}
			}
		}
		return true
	})
	for path, to := range r.routes {
		if to.serve == nil && !described[path] {
			t.Errorf("%s is in routes.go, and is no method", path)
		}
	}
}

func namesAModel(t *testing.T, to *route, input protoreflect.MessageDescriptor) bool {
	request, err := protoregistry.GlobalTypes.FindMessageByName(input.FullName())
	if err != nil {
		t.Fatal(err)
	}
	field := to.subject(request.New().Interface()).ProtoReflect().Descriptor().Fields().ByName(modelField)
	return field != nil && field.Kind() == protoreflect.StringKind && !field.IsList()
}

func TestOnlyAPathThatEndsInASlashCoversOthers(t *testing.T) {
	table := routes(&services{})
	for path, want := range map[string]audience{
		api.ProfilesPath + "heap":             writers,
		api.MetricsPath:                       readers,
		api.MetricsPath + "/more":             nobody,
		"/" + v1.MachineServiceName + "/Next": nobody,
		"/":                                   nobody,
	} {
		if got := table.find(path).allowed; got != want {
			t.Errorf("%s: got audience %d, want %d", path, got, want)
		}
	}
}
