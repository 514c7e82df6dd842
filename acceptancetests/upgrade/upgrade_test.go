package upgrade

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestUpgradeToALaterSchemaWithWritesRunning(t *testing.T) {
	t.Parallel()
	built, dir, format := buildNext(t), t.TempDir(), presentFormat(t)
	// The story depends on who leads, so a busy machine must not cause an election.
	c := harness.New(t).Bootstrap(t, "local", "site", "--config", "ha-election-timeout=2s")
	c.MustRun(t, "enable-ha")
	c.MustRun(t, "add-model", "prod")
	c.MustRun(t, "deploy", serviceCharm(t), "--wait")
	ids := []string{"0", "1", "2"}
	old := c.WaitForControllers(t, ids...).Model.Version
	client := c.Dial(t)
	nodes := map[string]harness.Node{}
	for _, id := range ids {
		nodes[id] = c.Node(t, id)
	}
	oldAgent := must(os.ReadFile(harness.Binary(t, "musterd")))(t)
	newAgent := built(t)
	newPlugin := append(must(os.ReadFile(harness.Binary(t, "muster-provider-local")))(t), "next"...)
	next := writeArchive(t, dir, "next", map[string][]byte{
		"musterd": newAgent, "muster-provider-local": newPlugin, "muster-provider-unused": []byte("#!/bin/sh\n"),
	})
	greet := func(t *testing.T) string {
		return string(must(io.ReadAll(call(t, c.Dial(t, leaderAddress(t, c)), http.MethodPut, "/greet")))(t))
	}
	stopWriting := keepWriting(t, client, "prod")

	step(t, "a dry run, or no answer, changes nothing", func(t *testing.T) {
		says(t, c.MustRun(t, "upgrade-controller").Stderr, "nothing to do")
		says(t, c.MustRun(t, "upgrade-controller", next, "--dry-run").Stdout, "from "+old+" to "+nextVersion, "machines 0, 1, 2",
			"the plugins for local\n", fmt.Sprintf("from format %d to %d", format, format+1))
		says(t, c.MustFail(t, "upgrade-controller", next).Stderr, "aborted")
		says(t, c.MustFail(t, "upgrade-model", "--agent-version", nextVersion).Stderr, "run upgrade-controller first")
		if status := c.Status(t); status.Model.Status.Message != "" {
			t.Fatalf("status says %q", status.Model.Status.Message)
		}
	})
	step(t, "an agent that never runs, or crashes at once, stops it at the first controller", func(t *testing.T) {
		before := readEach(t, nodes, "musterd.pid")
		for cause, program := range map[string][]byte{
			"exec format error":        headerOnly(t, must(elf.NewFile(bytes.NewReader(oldAgent)))(t).Machine),
			"it ended (exit status 1)": must(os.ReadFile(must(exec.LookPath("false"))(t)))(t),
		} {
			broken := writeArchive(t, dir, "broken", map[string][]byte{"musterd": stamped(program, "998.0.0", format)})
			says(t, c.MustFail(t, "upgrade-controller", broken, "-y").Stderr, "has stopped", "went back to "+old, cause)
			says(t, c.MustRun(t, "status", "-m", "controller").Stdout, "upgrade to 998.0.0 failed", cause)
			c.WaitForControllers(t, ids...)
		}
		wantVersions(t, client, "controller", old, old, old)
		if after := readEach(t, nodes, "musterd.pid"); !slices.Equal(before, after) {
			t.Errorf("the pids went from %q to %q", before, after)
		}
		for _, agent := range readEach(t, nodes, "musterd") {
			if agent != string(oldAgent) {
				t.Error("a controller's musterd has changed")
			}
		}
	})
	var last string
	step(t, "with a member down it waits at the old format, and names the member", func(t *testing.T) {
		last = c.Leader(t)
		down := ids[(slices.Index(ids, last)+1)%len(ids)]
		nodes[down].PowerCut(t)
		c.WaitForAgents(t, "down", down)
		says(t, c.MustRun(t, "upgrade-controller", next, "-y", "--no-wait").Stderr, "cancel the upgrade to 998.0.0")
		c.WaitFor(t, "status to name the member", func(s harness.Status) error {
			if message := s.Model.Status.Message; !strings.Contains(message, "machine "+down+", which is down") {
				return fmt.Errorf("it says %q", message)
			}
			return nil
		})
		wantVersions(t, client, "controller", old, old, old)
		wantFormat(t, client, format)
		says(t, c.MustFail(t, "upgrade-model").Stderr, "has not finished")

		// For the next step: the trial on the leader will not be able to begin.
		last = c.Leader(t)
		check(t, os.MkdirAll(filepath.Join(nodes[last].Dir, "upgrade", "notes"), 0o700))
		nodes[down].PowerOn(t)
	})
	step(t, "new builds lead at the old format while one member lacks the new", func(t *testing.T) {
		c.WaitFor(t, "the upgrade to stop", func(s harness.Status) error {
			if message := s.Model.Status.Message; !strings.Contains(message, "stopped, since machine "+last) {
				return fmt.Errorf("it says %q", message)
			}
			return nil
		})
		want := []string{nextVersion, nextVersion, nextVersion}
		want[slices.Index(ids, last)] = old
		wantVersions(t, client, "controller", want...)
		says(t, greet(t), fmt.Sprintf("needs format %d", format+1))
		if got := snapshotFormat(t, c.Dial(t, leaderAddress(t, c))); got != format {
			t.Errorf("the new build's snapshot has format %d; want %d", got, format)
		}
	})
	step(t, "and can go back", func(t *testing.T) {
		says(t, c.MustFail(t, "upgrade-controller", "-y").Stderr, "give --agent-version "+old)
		c.MustRun(t, "upgrade-controller", "--agent-version", old, "-y")
		wantVersions(t, client, "controller", old, old, old)
	})
	step(t, "the format and the plugins switch on with the last controller", func(t *testing.T) {
		c.MustRun(t, "upgrade-controller", next, "-y")
		wantVersions(t, client, "controller", nextVersion, nextVersion, nextVersion)
		wantFormat(t, client, format+1)
		says(t, greet(t), "[controller prod world]")
		says(t, c.MustRun(t, "plugins").Stdout, digestOf(newPlugin))
		c.WaitForControllers(t, ids...)
		stopWriting(t)
	})
	step(t, "and then there is no way back", func(t *testing.T) {
		says(t, c.MustFail(t, "upgrade-controller", "-y").Stderr, "cannot go back to "+old)
		// Even a power-on with the old installation's musterd runs the new release.
		nodes[last].PowerCut(t)
		nodes[last].PowerOn(t)
		harness.Eventually(t, "the agent to hand over to its own binary", func() error {
			pid, _ := os.ReadFile(filepath.Join(nodes[last].Dir, "musterd.pid"))
			program, err := os.Readlink(filepath.Join("/proc", strings.TrimSpace(string(pid)), "exe"))
			if err == nil && program != filepath.Join(nodes[last].Dir, "musterd") {
				return fmt.Errorf("it is %s", program)
			}
			return err
		})
		c.WaitForControllers(t, ids...)
	})
	step(t, "a model keeps its release until it is upgraded, across a power cut", func(t *testing.T) {
		c.MustRun(t, "add-machine", "--wait")
		wantVersions(t, client, "prod", old, old)
		says(t, c.MustRun(t, "status").Stdout, "the controllers run "+nextVersion)
		wantServiceUndisturbed(t, c, "between")
		status := must(client.Machines().Status(harness.Context(t), &musterv1.StatusRequest{Model: "prod"}))(t)
		node := c.Instance(status.GetMachines()[0].GetInstance().GetId())

		upgrading := c.Start(t, "upgrade-model", next, "-y")
		harness.Eventually(t, "a trial to begin", func() error { _, err := os.Stat(filepath.Join(node.Dir, "upgrade.json")); return err })
		node.PowerCut(t)
		node.PowerOn(t)
		if result := upgrading.Wait(); result.Code != 0 {
			t.Fatal(result)
		}
		c.MustRun(t, "add-machine", "--wait")
		wantVersions(t, client, "prod", nextVersion, nextVersion, nextVersion)
		says(t, c.MustRun(t, "upgrade-model").Stderr, "nothing to do")
	})
	step(t, "a unit and its workload have come through it all", func(t *testing.T) {
		wantServiceUndisturbed(t, c, "after")
		c.MustRun(t, "remove-application", "service", "--no-prompt", "--wait")
	})
	step(t, "controllers keep only the binaries in use", func(t *testing.T) {
		want := slices.Sorted(slices.Values([]string{digestOf(newAgent), digestOf(newPlugin)}))
		harness.Eventually(t, "the others to be deleted", func() error {
			for id, node := range nodes {
				var held []string
				for _, entry := range must(os.ReadDir(filepath.Join(node.Dir, "binaries")))(t) {
					held = append(held, entry.Name())
				}
				if !slices.Equal(held, want) {
					return fmt.Errorf("machine %s holds %q", id, held)
				}
			}
			return nil
		})
	})
}

func readEach(t *testing.T, nodes map[string]harness.Node, name string) (contents []string) {
	for _, node := range nodes {
		contents = append(contents, string(must(os.ReadFile(filepath.Join(node.Dir, name)))(t)))
	}
	slices.Sort(contents)
	return contents
}

func leaderAddress(t *testing.T, c *harness.Cluster) string {
	host := c.Status(t).Machines[c.Leader(t)].Addresses[0]
	endpoints := c.Show(t).Details.APIEndpoints
	return endpoints[slices.IndexFunc(endpoints, func(endpoint string) bool { return strings.HasPrefix(endpoint, host+":") })]
}

// snapshotFormat reads user_version from the header of the database in a backup.
func snapshotFormat(t *testing.T, client *api.Client) int {
	archive := tar.NewReader(call(t, client, http.MethodGet, "/backup"))
	for must(archive.Next())(t).Name != "state.db" {
	}
	header := make([]byte, 64)
	must(io.ReadFull(archive, header))(t)
	return int(binary.BigEndian.Uint32(header[60:]))
}
