package clustercmd

import (
	"context"
	"crypto/tls"
	"encoding/json"
	stderrors "errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/client/teardown/cloudtest"
	"github.com/muster-ha/muster/internal/pki"
)

// controller is a cluster with a second model, whose one machine goes only by force.
type controller struct {
	musterv1connect.UnimplementedControllerServiceHandler
	musterv1connect.UnimplementedMachineServiceHandler
	musterv1connect.UnimplementedCloudServiceHandler

	cloud                        []byte
	noQuorum, destroying, forced atomic.Bool
	// outages is how many calls to drain are to find no quorum.
	outages atomic.Int32
}

func errNoQuorum() error {
	err := connect.NewError(connect.CodeUnavailable, errors.New("no quorum"))
	err.Meta().Set(api.HeaderNoQuorum, "true")
	return err
}

func (c *controller) GetController(context.Context, *musterv1.GetControllerRequest) (*musterv1.GetControllerResponse, error) {
	if c.noQuorum.Load() {
		return nil, errNoQuorum()
	}
	return &musterv1.GetControllerResponse{
		Generation: 1, Destroying: c.destroying.Load(),
		Models: []*musterv1.ModelSummary{{Name: "controller", Uuid: "model"}, {Name: "web"}},
	}, nil
}

func (c *controller) Destroy(_ context.Context, request *musterv1.DestroyRequest) (*musterv1.DestroyResponse, error) {
	if !request.GetDryRun() && c.outages.Add(-1) >= 0 {
		return nil, errNoQuorum()
	}
	c.destroying.CompareAndSwap(false, !request.GetDryRun())
	reply := &musterv1.DestroyResponse{
		Drained: c.forced.Load(), Clouds: map[string][]byte{cloudtest.Type: c.cloud},
		Instances: []*musterv1.HeldInstance{
			{Cloud: cloudtest.Type, CloudType: cloudtest.Type, ModelUuid: "model", Machine: "0", Claim: "node", Generation: 1, InstanceId: "node"},
		},
	}
	if !reply.GetDrained() {
		reply.Remaining = []*musterv1.Remnant{{Model: "web", Machine: "3", InstanceId: "web-node", Message: "waiting for its agent"}}
	}
	return reply, nil
}

func (c *controller) RemoveMachines(_ context.Context, request *musterv1.RemoveMachinesRequest) (*musterv1.RemoveMachinesResponse, error) {
	c.forced.Store(request.GetForce() && request.GetModel() == "web")
	return &musterv1.RemoveMachinesResponse{}, nil
}

func (c *controller) UpdateCredential(_ context.Context, request *musterv1.UpdateCredentialRequest) (*musterv1.UpdateCredentialResponse, error) {
	if request.GetAttributes()["secret"] != "good" {
		return nil, connect.NewError(connect.CodeInvalidArgument, errors.New("the cloud refused the key"))
	}
	return &musterv1.UpdateCredentialResponse{}, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serve starts a controller, and makes it the client's current one.
func (c *client) serve() *controller {
	served := &controller{cloud: must(json.Marshal(cloudtest.Spec(c.T, held("node"))))}
	secrets := must(pki.NewSecrets("ours", time.Now()))
	signer, key, err := pki.NewKey()
	if err != nil {
		c.Fatal(err)
	}
	certificate := must(pki.Issue(secrets, pki.Identity{Cluster: "ours", Claim: "node", Member: "member"}, signer.Public(), time.Now()))
	mux := http.NewServeMux()
	mux.Handle(musterv1connect.NewControllerServiceHandler(served))
	mux.Handle(musterv1connect.NewMachineServiceHandler(served))
	mux.Handle(musterv1connect.NewCloudServiceHandler(served))
	server := httptest.NewUnstartedServer(mux)
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair([]byte(certificate), []byte(key)))}}
	server.StartTLS()
	c.Cleanup(server.Close)

	c.remember(teardown.Running, nil)
	err = c.store.Update("demo", func(record *clientstore.Controller) {
		record.Addresses, record.CACert, record.Cert, record.Key = []string{server.Listener.Addr().String()}, secrets.CACert, certificate, key
		record.Cloud, record.CloudType, record.Credential = cloudtest.Type, cloudtest.Type, "admin"
	})
	if err := stderrors.Join(err, c.store.SetCurrent("demo")); err != nil {
		c.Fatal(err)
	}
	return served
}

func TestDestroyDrainsTheClusterAndThenReleasesIt(t *testing.T) {
	c := newClient(t)
	served := c.serve()
	c.run(1, "other models (web); add --destroy-all-models", "destroy-controller", "demo", "--no-prompt")
	c.run(1, "machine 3 of model web: web-node", "destroy-controller", "demo", "--destroy-all-models")
	if served.destroying.Load() {
		t.Fatal("destroying without consent")
	}
	output := c.run(1, "timed out after 100ms", "destroy-controller", "demo", "--destroy-all-models", "--no-prompt", "--timeout", "100ms")
	if strings.Contains(output, "released") {
		t.Fatalf("released a controller before it was drained:\n%s", output)
	}
	c.run(0, "machine 0 of model controller: node: released", "destroy-controller", "demo", "--destroy-all-models", "--no-prompt", "--force")
	c.wantRemembered(false)
}

func TestDestroyRemovesNothingWithoutThePluginThatItEndsWith(t *testing.T) {
	c := newClient(t)
	served := c.serve()
	t.Setenv("MUSTER_PLUGIN_PATH", "")
	c.run(1, `nothing was released, since this client could not release the controller machines: cloud "pool": no plugin`,
		"destroy-controller", "demo", "--destroy-all-models", "--no-prompt", "--force")
	if served.destroying.Load() {
		t.Fatal("the cluster was told to remove its machines")
	}
	c.wantRemembered(true)
}

func TestDestroyOutlastsAnOutageAndSaysSo(t *testing.T) {
	c := newClient(t)
	c.serve().outages.Store(1)
	c.run(0, "controller: waiting for it to answer: unavailable: no quorum", "destroy-controller", "demo", "--destroy-all-models", "--no-prompt", "--force")
	c.wantRemembered(false)
}

func TestDestroyNamesKillWhenThereIsNoQuorum(t *testing.T) {
	c := newClient(t)
	c.serve().noQuorum.Store(true)
	c.run(1, `no quorum; if it cannot be brought back, "muster kill-controller demo"`, "destroy-controller", "demo", "--no-prompt")
	c.wantRemembered(true)
}

func TestACredentialThatTheControllerRefusesChangesNothing(t *testing.T) {
	c := newClient(t)
	c.serve()
	key := func(secret string) string {
		return c.file("credentials:\n  pool:\n    admin: {auth-type: key, secret: " + secret + "}\n")
	}
	c.run(0, "added", "add-cloud", "pool", c.file("clouds:\n  pool: {type: pool}\n"))
	c.run(0, "added", "add-credential", "pool", "-f", key("old"))
	c.run(1, "the cloud refused the key", "update-credential", "pool", "-f", key("bad"))
	c.run(0, "secret: old", "credentials", "--format", "yaml", "--show-secrets")
	c.run(0, "now uses the new credential", "update-credential", "pool", "-f", key("good"))
	c.run(0, "secret: good", "credentials", "--format", "yaml", "--show-secrets")
	resources := must(teardown.Open(c.store, clientstore.Controller{Name: "demo"}))
	if resources.Clouds[cloudtest.Type].Spec.Credential.Attributes["secret"] != "good" {
		t.Error("kill-controller would still use the old credential")
	}
}
