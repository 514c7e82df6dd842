package records

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// audited counts the audit log's entries for an action.
func (s site) audited(t *testing.T, action string) int {
	t.Helper()
	return len(decode[[]struct{}](t, s.MustRun(t, "audit-log", "--action", action, "--format", "json").Stdout))
}

// curl returns a plain client with a user's exported certificate. Unlike the Go
// client, it sends a request's headers before it has the body.
func (l laptop) curl(t *testing.T) *http.Client {
	t.Helper()
	dir := t.TempDir()
	succeeded(t, l.run(t, "export-certificate", dir))
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, "client.crt"), filepath.Join(dir, "client.key"))
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	if ca, err := os.ReadFile(filepath.Join(dir, "ca.crt")); !roots.AppendCertsFromPEM(ca) {
		t.Fatalf("reading the CA's certificate: %v", err)
	}
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{MinVersion: tls.VersionTLS13, ServerName: api.ServerName, RootCAs: roots, Certificates: []tls.Certificate{certificate}},
		DisableKeepAlives: true, ExpectContinueTimeout: time.Hour,
	}}
}

func (s site) lateRequest(t *testing.T) {
	carol := newLaptop(t)
	succeeded(t, carol.register(t, s.MustRun(t, "add-user", "carol", "--access", "admin").Stdout))
	client := carol.curl(t)

	var finishes []func()
	for method, body := range map[string]string{
		"AddUser": `{"name": "dave", "access": "ACCESS_SUPERUSER"}`, "ResetUser": `{"name": "bob"}`, "RemoveUser": `{"name": "bob"}`, "ListUsers": `{}`,
	} {
		// The controller asks for the body once it has admitted the caller.
		admitted, answered := make(chan struct{}), make(chan string, 1)
		ctx := httptrace.WithClientTrace(harness.Context(t), &httptrace.ClientTrace{Got100Continue: func() { close(admitted) }})
		held, rest := io.Pipe()
		t.Cleanup(func() { _ = rest.Close() })
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+s.addresses["0"]+"/muster.v1.UserService/"+method, held)
		request.Header = http.Header{"Content-Type": {"application/json"}, "Expect": {"100-continue"}}
		go func() {
			response, err := client.Do(request)
			if err != nil {
				answered <- err.Error()
				return
			}
			defer func() { _ = response.Body.Close() }()
			answer, _ := io.ReadAll(response.Body)
			answered <- string(answer)
		}()
		select {
		case <-admitted:
		case answer := <-answered:
			t.Fatalf("%s was not admitted: %s", method, answer)
		}
		finishes = append(finishes, func() {
			_, _ = io.WriteString(rest, body)
			_ = rest.Close()
			if !strings.Contains(<-answered, "has been revoked") {
				t.Errorf("%s was not refused to a removed user", method)
			}
		})
	}
	s.MustRun(t, "remove-user", "carol", "--no-prompt")
	for _, finish := range finishes {
		finish()
	}
}

func askForBackup(t *testing.T, client *api.Client, requestID string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(harness.Context(t), http.MethodGet, api.BaseURL+"/backup", nil)
	request.Header.Set(api.HeaderRequestID, requestID)
	response, err := client.HTTPClient().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Fatal(response.Status)
	}
}

func (s site) auditedEachTime(t *testing.T) {
	client := s.Dial(t)
	for range 2 {
		askForBackup(t, client, "always-the-same")
	}
	if entries := s.audited(t, "create-backup"); entries < 2 {
		t.Errorf("two backups with one request id left %d entries", entries)
	}

	// A dry run is not recorded, so it must hand over no credential.
	plan, err := client.Controller().Destroy(harness.Context(t), &musterv1.DestroyRequest{DryRun: true})
	if err != nil || len(plan.GetInstances()) == 0 || len(plan.GetClouds()) > 0 {
		t.Errorf("a dry run gave %d instances and %d clouds: %v", len(plan.GetInstances()), len(plan.GetClouds()), err)
	}
}
