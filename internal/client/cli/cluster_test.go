package cli_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/client/cli"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
)

// scripted answers as a cluster does at moments that are hard to arrange on a real one.
type scripted struct {
	musterv1connect.UnimplementedMachineServiceHandler
	status   func(*musterv1.StatusRequest) (*musterv1.StatusResponse, error)
	removals atomic.Int32
	// applications may be nil.
	applications musterv1connect.ApplicationServiceHandler
}

func (s *scripted) Status(_ context.Context, request *musterv1.StatusRequest) (*musterv1.StatusResponse, error) {
	return s.status(request)
}

func (*scripted) AddMachines(context.Context, *musterv1.AddMachinesRequest) (*musterv1.AddMachinesResponse, error) {
	return &musterv1.AddMachinesResponse{Machines: []string{"3"}}, nil
}

func (s *scripted) RemoveMachines(_ context.Context, request *musterv1.RemoveMachinesRequest) (*musterv1.RemoveMachinesResponse, error) {
	if !request.GetDryRun() {
		s.removals.Add(1)
	}
	return &musterv1.RemoveMachinesResponse{Removals: []*musterv1.Removal{{Machine: "3", InstanceId: "node3", Started: true}}}, nil
}

// RetryProvisioning has no dry run, as in release 0.1.0.
func (s *scripted) RetryProvisioning(context.Context, *musterv1.RetryProvisioningRequest) (*musterv1.RetryProvisioningResponse, error) {
	s.removals.Add(1)
	return &musterv1.RetryProvisioningResponse{}, nil
}

func noQuorum() error {
	err := connect.NewError(connect.CodeUnavailable, errors.New("no quorum"))
	err.Meta().Set(api.HeaderNoQuorum, "1")
	return err
}

func machineThree(state musterv1.AgentState) *musterv1.StatusResponse {
	return &musterv1.StatusResponse{Machines: []*musterv1.Machine{{
		Id: "3", Life: musterv1.Life_LIFE_ALIVE, Agent: &musterv1.AgentStatus{State: state},
	}}}
}

func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serve makes the script the current controller, and returns the client's store.
// The controller publishes its address under a second name too.
func serve(t *testing.T, script *scripted) *clientstore.Store {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{api.ServerName}, NotAfter: time.Now().Add(time.Hour)}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: got(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: got(x509.MarshalPKCS8PrivateKey(key))})

	handler := http.NewServeMux()
	handler.Handle(musterv1connect.NewMachineServiceHandler(script))
	if script.applications != nil {
		handler.Handle(musterv1connect.NewApplicationServiceHandler(script.applications))
	}
	server := httptest.NewUnstartedServer(nil)
	address := server.Listener.Addr().String()
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderControllers, strings.Replace(address, "127.0.0.1", "[::ffff:127.0.0.1]", 1))
		handler.ServeHTTP(w, r)
	})
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{Certificates: []tls.Certificate{got(tls.X509KeyPair(certPEM, keyPEM))}}
	server.StartTLS()
	t.Cleanup(server.Close)

	t.Setenv("MUSTER_DATA", t.TempDir())
	t.Setenv("MUSTER_CONTROLLER", "demo")
	t.Setenv("MUSTER_MODEL", "")
	store := got(clientstore.Default())
	if err := store.Add(clientstore.Controller{
		Name: "demo", Addresses: []string{address}, CACert: string(certPEM), Cert: string(certPEM), Key: string(keyPEM),
	}); err != nil {
		t.Fatal(err)
	}
	return store
}

func expect(t *testing.T, line, stdin string, wantStatus int, wantTexts ...string) {
	t.Helper()
	var out strings.Builder
	status := cli.Run(t.Context(), &command.Env{Stdin: strings.NewReader(stdin), Stdout: &out, Stderr: &out}, strings.Fields(line))
	if status != wantStatus || slices.ContainsFunc(wantTexts, func(text string) bool { return !strings.Contains(out.String(), text) }) {
		t.Fatalf("muster %s: status %d, want %d and %q in:\n%s", line, status, wantStatus, wantTexts, &out)
	}
}

func TestStatusWithoutQuorumIsStaleAndLearnsAddresses(t *testing.T) {
	store := serve(t, &scripted{status: func(request *musterv1.StatusRequest) (*musterv1.StatusResponse, error) {
		if !request.GetAllowStale() {
			return nil, noQuorum()
		}
		return &musterv1.StatusResponse{Stale: &musterv1.Staleness{Reason: "1 and 2 are unreachable"}}, nil
	}})
	expect(t, "status --format json", "", 0, "WARNING this answer is stale: 1 and 2", `"stale":"1 and 2 are unreachable"`)
	expect(t, "show-machine 9", "", 1, "ERROR machine 9 not found")
	if addresses := got(store.Controller("demo")).Addresses; len(addresses) != 2 {
		t.Fatalf("saved addresses: %v", addresses)
	}
}

func TestWaitOutlastsLostQuorumAndABrokenWatch(t *testing.T) {
	var looks atomic.Int32
	serve(t, &scripted{status: func(*musterv1.StatusRequest) (*musterv1.StatusResponse, error) {
		if looks.Add(1) <= 2 {
			return nil, noQuorum()
		}
		return machineThree(musterv1.AgentState_AGENT_STATE_STARTED), nil
	}})
	expect(t, "add-machine --wait", "", 0, "created machine 3\n", "no quorum; still waiting\n", "machine 3: started\n")
}

func TestWaitEndsAtItsTimeout(t *testing.T) {
	serve(t, &scripted{status: func(*musterv1.StatusRequest) (*musterv1.StatusResponse, error) {
		return machineThree(musterv1.AgentState_AGENT_STATE_PENDING), nil
	}})
	expect(t, "add-machine --wait --timeout 200ms", "", 1, "ERROR timed out after 200ms: ")
}

func TestDryRunOfARetryIsNoRetryOnAnOldController(t *testing.T) {
	script := &scripted{status: func(*musterv1.StatusRequest) (*musterv1.StatusResponse, error) {
		return machineThree(musterv1.AgentState_AGENT_STATE_PENDING), nil
	}}
	serve(t, script)
	expect(t, "retry-provisioning 3 --dry-run", "", 1, "too old", "upgrade-controller")
	if removals := script.removals.Load(); removals != 0 {
		t.Fatalf("a dry run released %d nodes", removals)
	}
}

func TestStartedMachineIsRemovedOnlyOnceConfirmed(t *testing.T) {
	script := &scripted{status: func(*musterv1.StatusRequest) (*musterv1.StatusResponse, error) {
		status := machineThree(musterv1.AgentState_AGENT_STATE_STARTED)
		status.Machines[0].Hostname = "db1"
		return status, nil
	}}
	serve(t, script)
	expect(t, "remove-machine 3", "", 1, "will remove machine 3, releasing node3", "--no-prompt")
	expect(t, "remove-machine 3", "n\n", 1, "ERROR aborted")
	expect(t, "remove-machine 3 --dry-run --no-prompt", "", 0, "will remove machine 3")
	if removals := script.removals.Load(); removals != 0 {
		t.Fatalf("%d removals without consent", removals)
	}
	expect(t, "remove-machine 3", "y\n", 0, "removing machine 3")
	expect(t, "remove-machine 3 --no-prompt", "", 0, "removing machine 3, releasing node3 (host db1, model demo:controller)")
	if removals := script.removals.Load(); removals != 2 {
		t.Fatalf("%d removals, want 2", removals)
	}
}
