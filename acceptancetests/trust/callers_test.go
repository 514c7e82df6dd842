package trust

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// papers is what an agent's config, or a client's file, holds to prove who it is.
type papers struct {
	Addresses   []string `json:"api-addresses"`
	CACert      string   `json:"ca-cert"`
	Token       string   `json:"join-token"`
	Key         string   `json:"key"`
	Certificate string   `json:"certificate"`
	UserCert    string   `json:"cert"`
	Controller  struct {
		PeerAddress string `json:"peer-address"`
	} `json:"controller"`
}

func agentPapers(t *testing.T, node harness.Node) papers {
	t.Helper()
	var held papers
	harness.Eventually(t, "the agent's config", func() error {
		content, err := os.ReadFile(filepath.Join(node.Dir, "agent.json"))
		if err != nil {
			return err
		}
		return json.Unmarshal(content, &held)
	})
	return held
}

func adminPapers(t *testing.T, c *harness.Cluster) papers {
	t.Helper()
	var file struct {
		Held papers `json:"data"`
	}
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(c.Data, "controllers", c.Name, "controller.json"))), &file); err != nil {
		t.Fatal(err)
	}
	file.Held.Certificate = file.Held.UserCert
	return file.Held
}

func (p papers) keyPair() *tls.Certificate {
	return new(must(tls.X509KeyPair([]byte(p.Certificate), []byte(p.Key))))
}

// caller makes calls to one controller, with no retries.
type caller struct {
	address string
	token   string
	tls     *tls.Config
}

// as returns a caller of the cluster that these papers are for, who shows others.
func (p papers) as(shown papers) caller {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(p.CACert))
	config := &tls.Config{RootCAs: roots, ServerName: api.ServerName, MinVersion: tls.VersionTLS13}
	if shown.Certificate != "" {
		// Left to itself, the library would withhold another cluster's certificate.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return shown.keyPair(), nil }
	}
	return caller{address: p.Addresses[0], token: shown.Token, tls: config}
}

// code is a Connect error code, or one of the first two below.
type code string

const (
	succeeded       code = "ok"
	hungUp          code = "connection refused by TLS"
	unauthenticated code = "unauthenticated"
	denied          code = "permission_denied"
	notFound        code = "not_found"
	invalid         code = "invalid_argument"
	exhausted       code = "resource_exhausted"
)

type answer struct {
	Code    code   `json:"code"`
	Message string `json:"message"`
	// body is the response, or a stream's first message.
	body   string
	header http.Header
}

func (a answer) String() string { return fmt.Sprintf("%s %s%.200s", a.Code, a.Message, a.body) }

func (a answer) want(t *testing.T, what string, want code) answer {
	t.Helper()
	if a.Code != want {
		t.Errorf("%s: got %v; want %s", what, a, want)
	}
	return a
}

const streamType = "application/connect+json"

// call sends a JSON request to a method such as "AgentService/Join".
func (c caller) call(t *testing.T, name, request string) answer {
	t.Helper()
	if described := describedMethods()[name]; described.IsStreamingServer() || described.IsStreamingClient() {
		envelope := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(request)))
		return c.send(t, http.MethodPost, "/muster.v1."+name, streamType, string(envelope)+request)
	}
	return c.send(t, http.MethodPost, "/muster.v1."+name, "application/json", request)
}

func (c caller) send(t *testing.T, verb, path, contentType, body string) answer {
	t.Helper()
	transport := &http.Transport{TLSClientConfig: c.tls.Clone(), ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	ctx := harness.Context(t)
	request := must(http.NewRequestWithContext(ctx, verb, "https://"+c.address+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", contentType)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := transport.RoundTrip(request)
	if ctx.Err() != nil {
		t.Fatalf("%s: %v", path, err)
	}
	if err != nil {
		return answer{Code: hungUp, Message: err.Error()}
	}
	defer func() { _ = response.Body.Close() }()
	got := answer{Code: succeeded, header: response.Header}
	switch {
	case response.StatusCode != http.StatusOK:
		got.Code = code(response.Status)
		// A plain path's error need not be JSON.
		_ = json.NewDecoder(response.Body).Decode(&got)
	case contentType == streamType:
		err = readFirstMessage(response.Body, &got)
	default:
		var content []byte
		content, err = io.ReadAll(io.LimitReader(response.Body, 1<<16))
		got.body = string(content)
	}
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return got
}

func readFirstMessage(stream io.Reader, into *answer) error {
	const endOfStream = 2
	var head [5]byte
	if _, err := io.ReadFull(stream, head[:]); err != nil {
		return err
	}
	var message bytes.Buffer
	if _, err := io.CopyN(&message, stream, int64(binary.BigEndian.Uint32(head[1:]))); err != nil {
		return err
	}
	if head[0]&endOfStream == 0 {
		into.body = message.String()
		return nil
	}
	return json.Unmarshal(message.Bytes(), &struct {
		Error *answer `json:"error"`
	}{into})
}

// newcomer is a machine's key before it has joined.
type newcomer struct{ key *ecdsa.PrivateKey }

func newNewcomer() newcomer { return newcomer{must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))} }

func (n newcomer) join(t *testing.T, as caller) answer {
	t.Helper()
	request := must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, n.key))
	return as.call(t, "AgentService/Join", string(must(json.Marshal(map[string][]byte{"certificateRequest": request}))))
}

// addBooting adds a machine that stays in its boot, and returns its id and its token.
func addBooting(t *testing.T, c *harness.Cluster) (string, papers) {
	t.Helper()
	c.MustRun(t, "model-config", "boot-delay=1h")
	client := c.Dial(t)
	added := must(client.Machines().AddMachines(harness.Context(t), &musterv1.AddMachinesRequest{Model: "controller"}))
	id := added.GetMachines()[0]
	return id, papers{Token: agentPapers(t, c.Node(t, id)).Token}
}

func holds(text, part string) error {
	if !strings.Contains(text, part) {
		return errors.New("no " + part + " in " + text)
	}
	return nil
}
