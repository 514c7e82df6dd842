package overview

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

const addMachinePath = "/models/controller/do/add-machine"

// testDashboard needs a cluster whose last machine is 201.
func testDashboard(t *testing.T, c *harness.Cluster) {
	opened := standInForBrowser(t, c.Sandbox)
	c.MustRun(t, "add-model", "private-model", "--no-switch")
	dashboard := c.Start(t, "dashboard", "--no-browser")
	admin := enter(t, dashboard.FirstLine(t))
	address := netip.MustParseAddrPort(strings.TrimPrefix(admin.origin, "http://"))
	if found := listeners(t, address.Port()); address.Addr().String() != "127.0.0.1" || !slices.Equal(found, []string{"0100007F"}) {
		t.Errorf("its URL has %s, and it listens on %q", address, found)
	}
	for port, want := range map[string]string{fmt.Sprint(address.Port()): "is in use", "65536": "--port", "http": "--port"} {
		if result := c.MustFail(t, "dashboard", "--port", port); result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("want %q:\n%s", want, result)
		}
	}

	admin.watch(t, "/")("private-model")
	refusesStrangers(t, admin)
	readersOnlyRead(t, c, opened)

	// Commands run in turn, so the id shows that none of those refused has added a machine.
	next := admin.watch(t, "/models/controller/machines/202")
	next("Live")
	admin.addMachine(t, "from-a-form")
	next("from-a-form")

	c.MustRun(t, "rotate-ca", "--force", "--no-prompt")
	next = admin.watch(t, "/models/controller/machines/203")
	admin.addMachine(t, "after-the-rotation")
	next("after-the-rotation")

	stop(t, dashboard, os.Interrupt)
	if urls := opened(); len(urls) != 1 {
		t.Errorf("one dashboard had no --no-browser, but browsers were started with %q", urls)
	}
}

func refusesStrangers(t *testing.T, admin visitor) {
	t.Helper()
	stranger, form := visitor{origin: admin.origin}, url.Values{"key": {admin.key}}
	refusals := map[string]answer{
		"a wrong token": stranger.ask(t, "/?token=wrong", nil),
		"no token":      stranger.ask(t, "/?token=", nil),
		"no key":        admin.ask(t, addMachinePath, url.Values{}),
		"a wrong key":   admin.ask(t, addMachinePath, url.Values{"key": {"wrong"}}),
	}
	for _, path := range []string{"/no/such/page", "/assets/no/such/file", "/assets%2Ffile"} {
		refusals["no cookie for "+path] = stranger.ask(t, path, nil)
	}
	for path, sent := range map[string]url.Values{"/": nil, addMachinePath: form} {
		refusals["no cookie for "+path] = stranger.ask(t, path, sent)
		refusals["a wrong cookie for "+path] = admin.ask(t, path, sent, "Cookie", admin.cookie+"X")
		refusals["another host for "+path] = admin.ask(t, path, sent, "Host", "dashboard.example")
		refusals["another origin for "+path] = admin.ask(t, path, sent, "Origin", "http://127.0.0.1:1")
		refusals["another site for "+path] = admin.ask(t, path, sent, "Sec-Fetch-Site", "cross-site")
		refusals["another port for "+path] = admin.ask(t, path, sent, "Sec-Fetch-Site", "same-site")
	}
	for what, got := range refusals {
		if got.status/100 != 4 || got.header.Get("Set-Cookie") != "" || regexp.MustCompile(`private-model|\badmin\b|/models/`).MatchString(got.body) {
			t.Errorf("%s was answered with %+v", what, got)
		}
	}
	if got := stranger.ask(t, "/assets/base.css", nil); got.status != http.StatusOK {
		t.Errorf("the styles of a refusal were answered with %+v", got)
	}
}

// readersOnlyRead runs a second dashboard, which starts a browser.
func readersOnlyRead(t *testing.T, c *harness.Cluster, opened func() []string) {
	t.Helper()
	token := c.MustRun(t, "add-user", "reader").Stdout
	c.Setenv("MUSTER_DATA", t.TempDir())
	registered := c.RunWithInput(t, token, "register")
	dashboard := c.Start(t, "dashboard")
	c.Setenv("MUSTER_DATA", c.Data)
	if registered.Code != 0 {
		t.Fatal(registered)
	}
	harness.Eventually(t, "a browser to be started", func() error {
		if len(opened()) == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	reader := enter(t, opened()[0])
	if again := (visitor{origin: reader.origin}).ask(t, strings.TrimPrefix(opened()[0], reader.origin), nil); again.status != http.StatusUnauthorized {
		t.Errorf("the browser's URL was answered a second time with %+v", again)
	}
	enter(t, dashboard.FirstLine(t))

	next := reader.watch(t, "/models/controller")
	if page := next("ceph"); strings.Contains(page, addMachinePath) || strings.Contains(page, "/do/remove-machine") {
		t.Errorf("a reader is offered a change:\n%s", page)
	}
	if page := reader.watch(t, reader.addMachine(t, "from-a-reader"))("The command failed"); !strings.Contains(page, "may only read") {
		t.Errorf("the failure does not say that access is lacking:\n%s", page)
	}

	c.MustRun(t, "remove-user", "reader", "--no-prompt")
	if page := next("Cannot read the cluster"); strings.Contains(page, "ceph") || strings.Contains(page, "private-model") {
		t.Errorf("a user who has been removed still sees:\n%s", page)
	}
	stop(t, dashboard, syscall.SIGTERM)
}

// stop ends a dashboard that has pages open.
func stop(t *testing.T, dashboard *harness.Command, signal os.Signal) {
	t.Helper()
	entrance := dashboard.FirstLine(t)
	dashboard.Signal(t, signal)
	if result := dashboard.Wait(); result.Code != 0 || result.Stdout != entrance+"\n" {
		t.Errorf("after the signal %q, want status 0 and only the URL on stdout:\n%s", signal, result)
	}
}

// standInForBrowser puts an xdg-open on the sandbox's PATH. Its result returns the URLs that it has been given.
func standInForBrowser(t *testing.T, s *harness.Sandbox) func() []string {
	t.Helper()
	program := filepath.Join(s.Home, "bin", "xdg-open")
	s.MustShell(t, `mkdir bin; printf '#!/bin/sh\necho "$@" >>"$0.urls"\n' >bin/xdg-open; chmod +x bin/xdg-open; touch bin/xdg-open.urls`)
	s.Setenv("PATH", filepath.Dir(program)+":"+os.Getenv("PATH"))
	return func() []string { return strings.Fields(readFile(t, program+".urls")) }
}

// listeners returns the addresses that listen on a port, in the kernel's hexadecimal.
func listeners(t *testing.T, port uint16) (addresses []string) {
	t.Helper()
	tables, err := filepath.Glob("/proc/net/tcp*")
	if err != nil {
		t.Fatal(err)
	}
	listening := regexp.MustCompile(fmt.Sprintf(`: (\w+):%04X \w+:0000 0A `, port))
	for _, table := range tables {
		for _, match := range listening.FindAllStringSubmatch(readFile(t, table), -1) {
			addresses = append(addresses, match[1])
		}
	}
	return slices.Compact(addresses)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
