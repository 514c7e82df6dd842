package harness

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"slices"
	"testing"

	"github.com/muster-ha/muster/agent/api"
)

func TestARevivedClusterHasALeader(t *testing.T) {
	c := New(t).Bootstrap(t, "local", "revived")
	c.MustRun(t, "enable-ha", "--wait")
	c.WaitForControllers(t, "0", "1", "2")
	details, roots := c.Show(t).Details, x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(details.CACert))
	// Unlike the Go client, this one does not wait for anything.
	client := &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS13, ServerName: api.ServerName, RootCAs: roots}, DisableKeepAlives: true,
	}}
	knowsALeader := func(address string) bool {
		request, _ := http.NewRequestWithContext(Context(t), http.MethodGet, "https://"+address+api.HealthPath, nil)
		response, err := client.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	for _, node := range []Node{c.Node(t, "0"), c.Node(t, "1"), c.Node(t, "2")} {
		node.PowerCut(t)
	}

	c.revive(t)
	if !slices.ContainsFunc(details.APIEndpoints, knowsALeader) {
		t.Errorf("none of %v knows a leader", details.APIEndpoints)
	}
}
