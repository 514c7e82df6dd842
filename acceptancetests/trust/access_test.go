package trust

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

type audience int

const (
	anybody audience = iota + 1
	joiners
	agents
	// formerAgents also tells a removed machine that it has been.
	formerAgents
	// downloaders are agents and joiners.
	downloaders
	// users includes those with no access.
	users
	// readers may read the controller and every model.
	readers
	// admins are superusers.
	admins
	// These have that access to the model that the request names.
	modelReaders
	modelWriters
	modelAdmins
	writersOfAnyModel
	// invitees hold a user's registration token.
	invitees
	// controllers show a controller's own certificate.
	controllers
)

var (
	asReader = []audience{users, readers, modelReaders}
	asAdmin  = []audience{users, readers, admins, modelReaders, modelWriters, modelAdmins, writersOfAnyModel}
)

var describedMethods = sync.OnceValue(func() map[string]protoreflect.MethodDescriptor {
	described := map[string]protoreflect.MethodDescriptor{}
	protoregistry.GlobalFiles.RangeFilesByPackage("muster.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				described[fmt.Sprintf("%s/%s", service.Name(), service.Methods().Get(j).Name())] = service.Methods().Get(j)
			}
		}
		return true
	})
	return described
})

func TestEveryMethodIsListed(t *testing.T) {
	for name := range describedMethods() {
		if _, listed := methods[name]; !listed {
			t.Errorf("%s needs a row in methods_test.go", name)
		}
	}
	for name := range methods {
		if describedMethods()[name] == nil {
			t.Errorf("%s is listed, and is no method", name)
		}
	}
	// No registry holds the plain paths, so count their rows in the server's table.
	served := 0
	for _, file := range must(filepath.Glob("../../workers/apiserver/*.go")) {
		if !strings.HasSuffix(file, "_test.go") {
			served += strings.Count(string(must(os.ReadFile(file))), "t.path(http.")
		}
	}
	if served != len(plainPaths) {
		t.Errorf("the server has %d plain paths, and the table lists %d", served, len(plainPaths))
	}
}

// role is one kind of caller.
type role struct {
	name string
	caller
	admitted []audience
	// refusals are the ways in which it may be turned away from the rest.
	refusals []code
}

// userRoles makes users of each kind, in the cluster that admin's papers are for.
func userRoles(t *testing.T, c *harness.Cluster, admin papers) []role {
	service := c.Dial(t).Users()
	invite := func(name string, access musterv1.Access) papers {
		return papers{Token: must(service.AddUser(harness.Context(t), &musterv1.AddUserRequest{Name: name, Access: access})).GetInvitation().GetSecret()}
	}
	reader := admin.register(t, invite("reader", musterv1.Access_ACCESS_READ))
	oldToken := invite("bob", musterv1.Access_ACCESS_SUPERUSER)
	removed := admin.register(t, oldToken)
	must(service.RemoveUser(harness.Context(t), &musterv1.RemoveUserRequest{Name: "bob"}))
	namesake := admin.register(t, invite("bob", musterv1.Access_ACCESS_SUPERUSER))

	return []role{
		{"a read-only user", admin.as(reader), asReader, []code{denied}},
		{"a registered admin", admin.as(namesake), asAdmin, []code{denied}},
		{"a removed admin, whose name is in use again", admin.as(removed), nil, []code{denied}},
		{"a removed admin's token", admin.as(oldToken), nil, []code{unauthenticated, denied}},
		{"a user's good token", admin.as(invite("carol", musterv1.Access_ACCESS_SUPERUSER)), []audience{invitees}, []code{unauthenticated}},
	}
}

// register spends a token of the cluster that these papers are for.
func (p papers) register(t *testing.T, token papers) (registered papers) {
	user := newNewcomer()
	request := must(json.Marshal(map[string][]byte{"certificateRequest": must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, user.key))}))
	answer := p.as(token).call(t, "UserService/Register", string(request)).want(t, "registering", succeeded)
	if err := json.Unmarshal([]byte(answer.body), &registered); err != nil {
		t.Fatal(err)
	}
	registered.Key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(user.key))}))
	return registered
}

func TestAccess(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	other := s.Bootstrap(t, "local", "other")
	c := s.Bootstrap(t, "local", "ours")
	ours, controller := adminPapers(t, c), agentPapers(t, c.Node(t, "0"))

	agentID, usedToken := addBooting(t, c)
	removedID, _ := addBooting(t, c)
	c.FinishBoot(t, agentID, removedID)
	agent, removed := agentPapers(t, c.Node(t, agentID)), agentPapers(t, c.Node(t, removedID))
	c.MustRun(t, "remove-machine", removedID, "--no-prompt", "--wait")
	oldToken, oldCertificate := failAnAttempt(t, c, ours)
	_, token := addBooting(t, c)
	stranger := agentPapers(t, other.Node(t, "0"))
	claim, _, _ := strings.Cut(token.Token, ".")

	asAgent, asNobody, asEither := []audience{agents, formerAgents, downloaders}, []code{unauthenticated}, []code{unauthenticated, denied}
	roles := []role{
		{"nobody", ours.as(papers{}), nil, asNobody},
		{"a forged token", ours.as(papers{Token: claim + "." + strings.Repeat("0", 64)}), nil, asNobody},
		{"a used token", ours.as(usedToken), nil, asEither},
		{"an expired attempt's token", ours.as(oldToken), nil, asEither},
		{"a good token", ours.as(token), []audience{joiners, downloaders}, asNobody},
		{"another cluster's controller", ours.as(stranger), nil, []code{hungUp}},
		{"another cluster's admin", ours.as(adminPapers(t, other)), nil, []code{hungUp}},
		{"an expired attempt's certificate", ours.as(oldCertificate), []audience{formerAgents}, []code{denied}},
		{"a removed machine", ours.as(removed), []audience{formerAgents}, []code{denied}},
		{"an agent", ours.as(agent), asAgent, []code{denied}},
		{"a controller's agent", ours.as(controller), append(slices.Clone(asAgent), controllers), []code{denied}},
		{"admin", ours.as(ours), asAdmin, []code{denied}},
	}
	roles = append(roles, userRoles(t, c, ours)...)
	digest := fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(harness.Binary(t, "musterd")))))
	for _, who := range roles {
		t.Run("as "+who.name, func(t *testing.T) { who.callEverything(t, digest) })
	}

	t.Run("users with grants", func(t *testing.T) { testGrantedUsers(t, c, ours) })
	t.Run("a removed machine is told only that", func(t *testing.T) {
		for _, gone := range []papers{removed, oldCertificate} {
			told := ours.as(gone).call(t, "AgentService/Attach", "{}")
			if strings.ReplaceAll(told.body, " ", "") != `{"removed":true}` {
				t.Errorf("it was told %v", told)
			}
		}
	})
	t.Run("an agent about another machine", func(t *testing.T) {
		names := controller.keyPair().Leaf.URIs[0].Query()
		machine0 := strings.NewReplacer("CLAIM", names.Get("claim"), "MEMBER", names.Get("member"), "MODEL", names.Get("model"))
		for name, row := range methods {
			if row.audience != agents && row.audience != formerAgents || row.namesNoMachine || row.aboutUnit != "" {
				continue
			}
			got := ours.as(agent).call(t, name, encodeBytes(machine0.Replace(row.aboutMachine0)))
			if !slices.Contains([]code{denied, "failed_precondition"}, got.Code) {
				t.Errorf("%s: got %v", name, got)
			}
		}
		c.WaitForControllers(t, "0")
	})
	t.Run("an unknown method", func(t *testing.T) {
		ours.as(papers{}).send(t, http.MethodGet, "/debug/pprof/", "", "").want(t, "as nobody", unauthenticated)
		ours.as(ours).send(t, http.MethodPost, "/muster.peer/Propose", "application/json", "{}").want(t, "as admin", "unimplemented")
	})
	t.Run("the raft port", func(t *testing.T) {
		// Over HTTP/2, a server that accepts the handshake speaks first.
		greet := func(shown papers) error {
			dialer := tls.Dialer{Config: ours.as(shown).tls}
			dialer.Config.NextProtos = []string{"h2"}
			conn := must(dialer.DialContext(harness.Context(t), "tcp", controller.Controller.PeerAddress))
			defer func() { _ = conn.Close() }()
			_, err := io.ReadFull(conn, make([]byte, 1))
			return err
		}
		if err := greet(controller); err != nil {
			t.Errorf("a controller was refused: %v", err)
		}
		for name, shown := range map[string]papers{"nobody": {}, "an agent": agent, "admin": ours, "a removed machine": removed, "a stranger": stranger} {
			if err := greet(shown); err == nil || !strings.Contains(err.Error(), "tls:") {
				t.Errorf("%s: got %v; want a TLS alert", name, err)
			}
		}
	})
	t.Run("limits", func(t *testing.T) { testLimits(t, c, token) })
}

func encodeBytes(request string) string {
	return regexp.MustCompile(`<.*>`).ReplaceAllStringFunc(request, func(text string) string {
		return base64.StdEncoding.EncodeToString([]byte(strings.Trim(text, "<>")))
	})
}

// failAnAttempt joins in a booting machine's place, and lets the attempt time
// out. It returns the token and the certificate, once the next attempt has begun.
func failAnAttempt(t *testing.T, c *harness.Cluster, ours papers) (token, certified papers) {
	id, token := addBooting(t, c)
	first := newNewcomer()
	var joined papers
	if err := json.Unmarshal([]byte(first.join(t, ours.as(token)).want(t, "joining", succeeded).body), &joined); err != nil {
		t.Fatal(err)
	}
	joined.Key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(first.key))}))
	newNewcomer().join(t, ours.as(token)).want(t, "joining with a second key", denied)

	instance := c.Status(t).Machines[id].InstanceID
	c.MustRun(t, "model-config", "provisioning-timeout=1ms", "provisioning-retries=100")
	harness.Eventually(t, "the attempt to time out", func() error {
		return holds(string(first.join(t, ours.as(token)).Code), string(denied))
	})
	c.MustRun(t, "model-config", "--reset", "provisioning-timeout")
	c.WaitFor(t, "the next attempt", func(s harness.Status) error {
		if now := s.Machines[id].InstanceID; now == "" || now == instance {
			return fmt.Errorf("the machine is %+v", s.Machines[id])
		}
		return nil
	})
	return token, joined
}

// callEverything sends what must be refused a well-formed request. What must be
// admitted gets a malformed one, so that it reaches the service and does nothing.
func (r role) callEverything(t *testing.T, agentDigest string) {
	admits := func(row method) bool {
		return slices.Contains(r.admitted, row.audience) || row.audience == anybody && !slices.Contains(r.refusals, hungUp)
	}
	for _, name := range slices.Sorted(maps.Keys(methods)) {
		if admits(methods[name]) {
			r.call(t, name, "{").want(t, name, invalid)
		} else if got := r.call(t, name, "{}"); !slices.Contains(r.refusals, got.Code) {
			t.Errorf("%s: got %v; want one of %v", name, got, r.refusals)
		}
	}
	for line, row := range plainPaths {
		verb, path, _ := strings.Cut(strings.Replace(line, "AGENT", agentDigest, 1), " ")
		switch got := r.send(t, verb, path, "application/json", ""); {
		case !admits(row) && !slices.Contains(r.refusals, got.Code):
			t.Errorf("%s: got %v; want one of %v", line, got, r.refusals)
		case admits(row) && got.Code != succeeded && (verb == http.MethodGet || got.Code != invalid):
			t.Errorf("%s: got %v; want it admitted", line, got)
		}
	}
}
