package maassim_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

const patience = 2 * time.Minute

// rig is a simulator with a client for it.
type rig struct {
	*maassim.Sim
	t      *testing.T
	client *http.Client
	user   maassim.User
}

type response struct {
	code   int
	header http.Header
	body   string
}

// machine is the part of a machine's JSON that tests look at.
type machine struct {
	SystemID    string `json:"system_id"`
	Hostname    string
	Status      maassim.Status
	Zone        struct{ Name string }
	IPAddresses []string `json:"ip_addresses"`
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// inventory reads a file under testdata, and makes its deployments instant.
func inventory(t *testing.T, name string) maassim.Inventory {
	t.Helper()
	inv, err := maassim.ReadInventory("testdata/" + name + ".yaml")
	check(t, err)
	inv.DeployTime = 0
	return inv
}

func start(t *testing.T, config maassim.Config) *rig {
	t.Helper()
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	sim, err := maassim.Start(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, sim.Close()) })
	client := &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	return &rig{Sim: sim, t: t, client: client, user: maassim.DefaultUser}
}

// startAPI starts a simulator whose nodes run nothing.
func startAPI(t *testing.T, name string) *rig {
	t.Helper()
	return start(t, maassim.Config{Inventory: inventory(t, name), Booter: maassim.NoOpBooter()})
}

func (r *rig) as(user maassim.User) *rig {
	other := *r
	other.user = user
	return &other
}

func sign(key, nonce string, at time.Time) string {
	parts := strings.Split(key, ":")
	return fmt.Sprintf(`OAuth oauth_version="1.0", oauth_signature_method="PLAINTEXT", oauth_consumer_key="%s", `+
		`oauth_token="%s", oauth_signature="%%26%s", oauth_nonce="%s", oauth_timestamp="%d"`,
		parts[0], parts[1], parts[2], nonce, at.Unix())
}

func (r *rig) signature() string { return sign(r.APIKey(r.user), rand.Text(), time.Now()) }

func (r *rig) send(authorization, method, path string, form url.Values) (response, error) {
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.URL()+"/api/2.0/"+path, strings.NewReader(form.Encode()))
	if err != nil {
		return response{}, err
	}
	req.Header.Set("Authorization", authorization)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := r.client.Do(req)
	if err != nil {
		return response{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	return response{resp.StatusCode, resp.Header, string(body)}, err
}

// try sends "METHOD path" with a form of "key=value" pairs.
func (r *rig) try(request string, pairs ...string) (response, error) {
	form := url.Values{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		form.Add(key, value)
	}
	method, path, _ := strings.Cut(request, " ")
	return r.send(r.signature(), method, path, form)
}

func (r *rig) expect(code int, request string, pairs ...string) response {
	r.t.Helper()
	resp, err := r.try(request, pairs...)
	check(r.t, err)
	if resp.code != code {
		r.t.Fatalf("%s %v: got %d %.300s; want %d", request, pairs, resp.code, resp.body, code)
	}
	return resp
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &value))
	return value
}

const allocateOp = "POST machines/?op=allocate"

func (r *rig) allocate(pairs ...string) machine {
	r.t.Helper()
	return decode[machine](r.t, r.expect(200, allocateOp, pairs...).body)
}

func (r *rig) list(query string) []string {
	r.t.Helper()
	var names []string
	for _, m := range decode[[]machine](r.t, r.expect(200, "GET machines/?"+query).body) {
		names = append(names, m.Hostname)
	}
	return names
}

func (r *rig) node(name string) maassim.NodeState {
	r.t.Helper()
	node, ok := r.Node(name)
	if !ok {
		r.t.Fatalf("no node %s", name)
	}
	return node
}

// op names an operation on a node.
func (r *rig) op(name, op string) string {
	r.t.Helper()
	return "POST machines/" + r.node(name).SystemID + "/?op=" + op
}

func (r *rig) await(name string, status maassim.Status) maassim.NodeState {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("%s is %s", name, status), func() bool { return r.node(name).Status == status })
	return r.node(name)
}

func (r *rig) deploy(name string, pairs ...string) maassim.NodeState {
	r.t.Helper()
	r.expect(200, r.op(name, "deploy"), pairs...)
	return r.await(name, maassim.Deployed)
}

func (r *rig) release(name string) {
	r.t.Helper()
	r.expect(200, r.op(name, "release"))
	r.await(name, maassim.Ready)
}
