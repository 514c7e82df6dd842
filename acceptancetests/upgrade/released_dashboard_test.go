//go:build released

package upgrade

import (
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// testDashboardOfRelease needs the release's controllers, which have no stream of changes.
func testDashboardOfRelease(t *testing.T, c *harness.Cluster) {
	dashboard := c.Start(t, "dashboard", "--no-browser")
	defer dashboard.Wait()
	defer dashboard.Signal(t, os.Interrupt)
	entrance := dashboard.FirstLine(t)
	origin, _, _ := strings.Cut(entrance, "/?")
	client := &http.Client{Jar: must(cookiejar.New(nil))(t)}
	for _, page := range []struct{ url, want string }{
		{entrance, "/models/prod"}, {origin + "/controllers", "/models/controller/machines/2"}, {origin + "/models/prod", "/models/prod/machines/1"},
	} {
		harness.Eventually(t, "the page to have "+page.want, func() error {
			response := must(client.Do(must(http.NewRequestWithContext(harness.Context(t), http.MethodGet, page.url, nil))(t)))(t)
			defer func() { _ = response.Body.Close() }()
			if html := string(must(io.ReadAll(response.Body))(t)); !strings.Contains(html, page.want) || !strings.Contains(html, "upgrade-controller") {
				return errors.New(html)
			}
			return nil
		})
	}
}
