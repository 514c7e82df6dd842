//go:build browser

package browser

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/internal/browser"
)

// changers selects all that starts a change.
const changers = `form[method=post]:not([action="/"]), a[href*="/do/"], [formaction], input[type=checkbox]`

// visitAs adds a user with client files of their own, and opens their dashboard.
func (s site) visitAs(t *testing.T, user, access string) *browser.Dashboard {
	t.Helper()
	token := regexp.MustCompile(`\S{40,}`).FindString(s.MustRun(t, "add-user", user, "--access", access).Stdout)
	s.Setenv("MUSTER_DATA", filepath.Join(s.Home, user))
	defer s.Setenv("MUSTER_DATA", s.Data)
	s.MustRun(t, "register", token)
	dashboard := browser.StartDashboard(t, s.Sandbox)
	// An open page would complain when its dashboard stops.
	t.Cleanup(func() { s.open(t, "/") })
	s.tab.Open(t, dashboard.URL)
	s.in("nav", "").sees(t, user)
	return dashboard
}

func (s site) otherUsers(t *testing.T) {
	t.Run("a reader", func(t *testing.T) {
		command, _ := s.gate(t)
		s.MustFail(t, "reboot", "3", "--before", command, "--wait")
		dashboard := s.visitAs(t, "rita", "read")
		s.sees(t, "resume-operation")
		s.lists(t, changers)
		s.in("li", "resume-operation").follow(t, browser.Eval[string](t, s.tab, `document.querySelector('li a[href*="/operations/"]').textContent`))
		s.heading().sees(t, "stopped")
		s.lists(t, changers)
		for _, path := range []string{"", "/machines/0", "/applications", "/applications/web", "/units/web/0"} {
			s.tab.Open(t, dashboard.Origin+"/models/shop"+path)
			s.sees(t, "web/0")
			s.lists(t, changers)
		}
		s.tab.Open(t, dashboard.Origin+"/models/shop/do/add-machine")
		s.sees(t, "You may not change this model")
		s.consoleHasOnly(t, "403 (Forbidden)")
	})

	t.Run("a user with one model", func(t *testing.T) {
		const models = "#models a"
		dashboard := s.visitAs(t, "tom", "none")
		sameDocument := s.mark(t)
		s.sees(t, "You may not read any model")
		s.inspect(t, "overview-no-access")
		s.MustRun(t, "grant", "tom", "read", "blog")
		s.lists(t, models, "blog")
		s.lacks(t, "shop", "Controllers", "ctl-a")
		sameDocument()
		s.follow(t, "Audit log")
		s.lists(t, "[aria-busy]")
		s.lacks(t, "shop")

		s.tab.Open(t, dashboard.Origin+"/models/shop")
		sameDocument = s.mark(t)
		s.sees(t, `There is no model "shop" that you may read`)
		s.consoleHasOnly(t, "404 (Not Found)")
		s.MustRun(t, "grant", "tom", "write", "shop")
		s.sees(t, "birch", "Add machines")
		s.MustRun(t, "revoke", "tom", "write", "shop")
		s.lists(t, changers)
		s.sees(t, "birch")
		s.MustRun(t, "revoke", "tom", "read", "shop")
		s.sees(t, `There is no model "shop" that you may read`)
		s.lists(t, models, "blog")
		sameDocument()
	})
}
