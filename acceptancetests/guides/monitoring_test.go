package guides

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func scrapeMetrics(t *testing.T, c *harness.Cluster, setUp string) {
	c.MustRun(t, "enable-ha", "--wait")
	c.WaitForControllers(t, "0", "2", "3")
	c.MustShell(t, script(t, "how-to/monitoring.md", "Scraping"))
	leaderID := c.Leader(t)
	var leader target
	var followers []target
	var others []harness.Node
	for _, id := range []string{"0", "2", "3"} {
		if at := scraper(t, c, "prometheus-files", id); id == leaderID {
			leader = at
		} else {
			followers, others = append(followers, at), append(others, c.Node(t, id))
		}
	}

	leader.want(t, series{
		"muster_raft_is_leader": 1, "muster_raft_has_leader": 1, "muster_has_vote": 1,
		"muster_controllers_wanted": 3, "muster_voters_wanted": 3, "muster_voters": 3, "muster_voters_reachable": 3, "muster_nonvoters": 0,
		`muster_machines{state="started"}`: 4, `muster_machines{state="failed"}`: 0, `muster_machines_obstructed{kind="timeout"}`: 0,
		`muster_attempts{phase="joined"}`: 4, "muster_agents_down": 0,
		`muster_worker_failures_total{worker="api-server"}`: 0,
	})
	followers[0].want(t, series{"muster_raft_is_leader": 0, "muster_raft_has_leader": 1, "muster_voters": 3})
	harness.Eventually(t, "each agent to be counted once", func() error {
		const name = "muster_agents_attached"
		if sum := leader.scrape(t)[name] + followers[0].scrape(t)[name] + followers[1].scrape(t)[name]; sum != 4 {
			return fmt.Errorf("the sum is %v", sum)
		}
		return nil
	})
	if label := regexp.MustCompile(`\b(machine|model|member)="`).FindString(fmt.Sprint(leader.scrape(t))); label != "" {
		t.Errorf("a series of a healthy cluster has the label %s", label)
	}

	// The cluster may still be finishing its own work, but a scrape that wrote
	// would move the index every time.
	harness.Eventually(t, "scrapes to leave the log alone", func() error {
		const name = "muster_raft_last_index"
		before := leader.scrape(t)[name]
		followers[0].scrape(t)
		if after := leader.scrape(t)[name]; after != before || before == 0 {
			return fmt.Errorf("it went from %v to %v", before, after)
		}
		return nil
	})

	if status, _ := leader.get(t, "/introspection/debug/pprof/heap"); status != http.StatusForbidden {
		t.Errorf("a read-only user's request for a profile got status %d", status)
	}
	saysInOrder(t, c.MustShell(t, setUp+script(t, "how-to/monitoring.md", "Profiles")+"gzip --test <heap.pprof").Stdout, "^goroutine profile: total")

	c.Node(t, "1").PowerCut(t)
	leader.want(t, series{"muster_agents_down": 1})
	if _, body := leader.get(t, "/introspection/metrics"); !regexp.MustCompile(`\nmuster_machine_down{hostname="[^"]+",label="",machine="1",model="controller",zone="\w+"} 1\n`).MatchString(body) {
		t.Errorf("no series names the machine that is down:\n%s", body)
	}
	checkNames(t, leader.scrape(t))

	for _, node := range others {
		node.PowerCut(t)
	}
	leader.want(t, series{"muster_raft_has_leader": 0, "muster_raft_is_leader": 0, "muster_voters": 3})
}

// checkNames compares what is served with what the alerts and the page name.
func checkNames(t *testing.T, served series) {
	name := regexp.MustCompile(`\bmuster_\w+`)
	all := "\n" + strings.Join(slices.Collect(maps.Keys(served)), "\n") + "\n"
	page := read(t, checkout, "docs", "reference/metrics.md")
	named := name.FindAllString(read(t, checkout, "docs", "alerts.yaml")+page, -1)
	for _, metric := range named {
		if !regexp.MustCompile(`\n` + metric + `(_bucket)?[{\n]`).MatchString(all) {
			t.Errorf("%s is named, and not served", metric)
		}
	}
	selector := regexp.MustCompile(`(muster_\w+){(\w+)=~?"(.*?)"}`)
	for _, match := range selector.FindAllStringSubmatch(read(t, checkout, "docs", "alerts.yaml"), -1) {
		for value := range strings.SplitSeq(match[3], "|") {
			if match[2] == "outcome" {
				// A series appears only once a call has ended that way.
				value = "ok"
			}
			if !regexp.MustCompile(`\n` + match[1] + `{.*` + match[2] + `="` + value + `"`).MatchString(all) {
				t.Errorf("an alert selects %s, and no series has %q", match[0], value)
			}
		}
	}
	for _, metric := range name.FindAllString(all, -1) {
		if family := regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(metric, ""); !strings.Contains(page, "`"+family+"`") {
			t.Errorf("%s is served, and not on the page", metric)
		}
	}
	for _, metric := range []string{"go_goroutines", "process_resident_memory_bytes", "muster_disk_free_bytes", `muster_worker_starts_total{worker="api-server"}`} {
		if served[metric] <= 0 {
			t.Errorf("%s is %v", metric, served[metric])
		}
	}
}

// series holds values by name and labels, as they are written in a scrape.
type series map[string]float64

// target is one controller, reached as Prometheus would reach it.
type target struct {
	client *http.Client
	url    string
}

// scraper uses an exported folder, and the server name that the page gives.
func scraper(t *testing.T, c *harness.Cluster, folder, id string) target {
	t.Helper()
	dir := filepath.Join(c.Home, folder)
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, "client.crt"), filepath.Join(dir, "client.key"))
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(t, dir, "ca.crt")))
	name := regexp.MustCompile(`server_name: (.*)`).FindStringSubmatch(read(t, checkout, "docs", "how-to/monitoring.md"))[1]
	transport := &http.Transport{TLSClientConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots, ServerName: name}}
	t.Cleanup(transport.CloseIdleConnections)
	return target{client: &http.Client{Transport: transport}, url: "https://" + c.Status(t).Machines[id].Addresses[0] + ":17070"}
}

func (at target) get(t *testing.T, path string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(harness.Context(t), http.MethodGet, at.url+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := at.client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(content)
}

func (at target) scrape(t *testing.T) series {
	t.Helper()
	status, body := at.get(t, "/introspection/metrics")
	if status != http.StatusOK {
		t.Fatalf("a scrape got status %d: %s", status, body)
	}
	values := series{}
	for _, sample := range regexp.MustCompile(`(?m)^(\w.*) (\S+)$`).FindAllStringSubmatch(body, -1) {
		value, err := strconv.ParseFloat(sample[2], 64)
		if err != nil {
			t.Fatal(err)
		}
		values[sample[1]] = value
	}
	return values
}

// want waits for a scrape that has these values.
func (at target) want(t *testing.T, wanted series) {
	t.Helper()
	harness.Eventually(t, "the metrics", func() error {
		got := at.scrape(t)
		for name, value := range wanted {
			if found, served := got[name]; !served || found != value {
				return fmt.Errorf("%s is %v (served: %t); want %v", name, found, served, value)
			}
		}
		return nil
	})
}
