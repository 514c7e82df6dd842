package recovery

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/acceptancetests/internal/runbook"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

const (
	apiPort      = 17070
	redirectPort = 17072
	superseded   = "restored elsewhere (generation 2), and refuses every change"
)

func addressOf(t *testing.T, node harness.Node, port uint16) string {
	t.Helper()
	return netip.AddrPortFrom(instanceOf(t, node).Address, port).String()
}

// writeAt sends one write to one controller, and returns its answer once it has quorum.
func writeAt(t *testing.T, c *harness.Cluster, node harness.Node) (answer error) {
	t.Helper()
	harness.Eventually(t, "the controller to answer a write", func() error {
		client := c.Dial(t, addressOf(t, node, apiPort))
		defer client.Close()
		_, answer = client.Models().SetConstraints(harness.Context(t), &musterv1.SetConstraintsRequest{Model: "controller"})
		if answer != nil && strings.HasPrefix(answer.Error(), "unavailable") {
			return answer
		}
		return nil
	})
	return answer
}

func wantWritesRefused(t *testing.T, c *harness.Cluster, nodes ...harness.Node) {
	t.Helper()
	for _, node := range nodes {
		if err := writeAt(t, c, node); err == nil || !strings.Contains(err.Error(), superseded) {
			t.Fatalf("the controller in %s answered a write with: %v", node.Dir, err)
		}
		// A host deletes a container only once it has recorded why.
		host := dialAsAgent(t, node, addressOf(t, node, apiPort))
		_, err := host.Containers().RecordContainerEvent(harness.Context(t), &musterv1.RecordContainerEventRequest{})
		if host.Close(); err == nil || !strings.Contains(err.Error(), superseded) {
			t.Fatalf("the controller in %s answered a host's event with: %v", node.Dir, err)
		}
	}
}

// breakPlugin leaves a stopped controller unable to ask its cloud anything.
func breakPlugin(node harness.Node, t testing.TB) {
	t.Helper()
	plugin, err := os.ReadFile(harness.Binary(t, "muster-provider-local"))
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(node.Dir, "binaries", fmt.Sprintf("%x", sha256.Sum256(plugin)))
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, make([]byte, len(plugin)), 0o700); err != nil {
		t.Fatal(err)
	}
}

// blockRedirects takes a stopped agent's redirect port until the test ends.
func blockRedirects(t *testing.T, node harness.Node) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", addressOf(t, node, redirectPort))
	must(t, err)
	ended := make(chan struct{})
	t.Cleanup(func() { _ = listener.Close(); <-ended })
	go func() {
		defer close(ended)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
}

// editJSON changes the top-level object in a file.
func editJSON(t *testing.T, path string, edit func(map[string]any)) {
	t.Helper()
	var object map[string]any
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(text, &object))
	edit(object)
	text, err = json.Marshal(object)
	must(t, err)
	must(t, os.WriteFile(path+".edited", text, 0o600))
	must(t, os.Rename(path+".edited", path))
}

// dialAsAgent returns a client with a machine's certificate. The caller must close it.
func dialAsAgent(t *testing.T, node harness.Node, address string) *api.Client {
	t.Helper()
	var config struct {
		CACert           string `json:"ca-cert"`
		Certificate, Key string
	}
	text, err := os.ReadFile(filepath.Join(node.Dir, "agent.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &config))
	pair, err := tls.X509KeyPair([]byte(config.Certificate), []byte(config.Key))
	must(t, err)
	client, err := api.New(api.Config{Addresses: []string{address}, CACert: config.CACert, Certificate: func() (*tls.Certificate, error) { return &pair, nil }})
	must(t, err)
	return client
}

// callAsAgent makes one call with a machine's certificate, and ignores the answer.
func callAsAgent(t *testing.T, node harness.Node, address string) {
	t.Helper()
	client := dialAsAgent(t, node, address)
	defer client.Close()
	if _, err := client.Agent().Renew(harness.Context(t), &musterv1.RenewRequest{}); err == nil {
		t.Fatal("an old controller renewed the certificate of a newer generation")
	}
}

func awaitKeptState(t *testing.T, node harness.Node, holds string) {
	t.Helper()
	kept := filepath.Join(node.Dir, "before-generation-2")
	harness.Eventually(t, "the old controller to set its state aside", func() error {
		logs, _ := filepath.Glob(filepath.Join(kept, "replica", "*.raft"))
		if len(logs) != 1 {
			return fmt.Errorf("%s has logs %v", kept, logs)
		}
		content, err := os.ReadFile(logs[0])
		if err == nil && !bytes.Contains(content, []byte(holds)) {
			err = fmt.Errorf("%s lacks %q", logs[0], holds)
		}
		return err
	})
	probe.WantPrivate(t, kept)
}

func TestFrozenControllersWakeAfterARestore(t *testing.T) {
	t.Parallel()
	c, nodes := threeAndOne(t)
	old, dir := nodes[:3], t.TempDir()
	backup := filepath.Join(dir, "backup.tar")
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	c.MustRun(t, "add-model", "after-the-backup", "--no-switch")
	swapClient := func(t *testing.T, away, back string) {
		must(t, os.MkdirAll(filepath.Join(dir, away), 0o700))
		must(t, os.MkdirAll(filepath.Join(dir, back), 0o700))
		moveClientFiles(t, c.Data, filepath.Join(dir, away))
		moveClientFiles(t, filepath.Join(dir, back), c.Data)
	}
	// stopAndForget leaves the old controllers as if they had never woken.
	stopAndForget := func(t *testing.T) {
		each(t, old, harness.Node.PowerCut)
		for _, node := range old {
			must(t, os.Remove(filepath.Join(node.Dir, "replica", "superseded.json")))
		}
	}

	each(t, old, harness.Node.Freeze)
	swapClient(t, "old-client", "new-client")
	c.MustRun(t, "restore-backup", backup, "--no-prompt")
	restored := c.Node(t, "104")
	c.WaitForAgents(t, "started", "3")
	waitForGeneration(t, 2, nodes...)
	// With the new controller off, nothing tells the old ones.
	restored.PowerCut(t)
	swapClient(t, "new-client", "old-client")

	step(t, "they refuse the very first write", func(t *testing.T) {
		each(t, old, harness.Node.Thaw)
		wantWritesRefused(t, c, old...)
		wantRefusal(t, c.Run(t, "add-model", "lost"), "muster reconnect ADDRESS")
		wantRefusal(t, c.Run(t, "exec", "--all", "true"), superseded)
	})
	step(t, "status and doctor say so, and their state can be backed up", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "status"), "(superseded)", superseded)
		for _, command := range []string{"status", "show-controller"} {
			wantOutput(t, c.MustRun(t, command, "--format", "json"), `"superseded":`)
		}
		wantRefusal(t, c.Run(t, "doctor"), superseded)
		c.MustRun(t, "create-backup", "--unencrypted", "--filename", filepath.Join(dir, "newer.tar"))
	})
	step(t, "they remember it through a restart and a new leader, with no cloud", func(t *testing.T) {
		each(t, old, harness.Node.PowerCut)
		each(t, old, breakPlugin)
		each(t, old[1:], harness.Node.PowerOn)
		wantWritesRefused(t, c, old[1:]...)
		wantRefusal(t, c.Run(t, "doctor"), superseded)
	})
	step(t, "one that never knew learns it from the others", func(t *testing.T) {
		must(t, os.Remove(filepath.Join(old[0].Dir, "replica", "superseded.json")))
		old[0].PowerOn(t)
		wantWritesRefused(t, c, old[0])
	})
	step(t, "with no sign of it, a cloud that cannot be asked stops no write", func(t *testing.T) {
		stopAndForget(t)
		each(t, old, harness.Node.PowerOn)
		for _, node := range old {
			must(t, writeAt(t, c, node))
		}
	})
	step(t, "an agent of the new generation tells one, which tells the rest", func(t *testing.T) {
		callAsAgent(t, restored, addressOf(t, old[0], apiPort))
		wantWritesRefused(t, c, old[0])
		for _, node := range old[1:] {
			harness.Eventually(t, "the news to be saved", func() error {
				_, err := os.Stat(filepath.Join(node.Dir, "replica", "superseded.json"))
				return err
			})
		}
		wantWritesRefused(t, c, old...)
	})
	step(t, "one that is recalled tells the rest before it leaves", func(t *testing.T) {
		stopAndForget(t)
		blockRedirects(t, old[1])
		blockRedirects(t, old[2])
		each(t, old, harness.Node.PowerOn)
		c.WaitForControllers(t, "0", "1", "2")
		restored.PowerOn(t)
		awaitKeptState(t, old[0], "after-the-backup")
		wantWritesRefused(t, c, old[1:]...)
		each(t, old[1:], harness.Node.PowerCut)
	})
	step(t, "each keeps its state, and carries on as a machine", func(t *testing.T) {
		each(t, old[1:], harness.Node.PowerOn)
		swapClient(t, "old-client", "new-client")
		for _, node := range old {
			awaitKeptState(t, node, "after-the-backup")
		}
		c.WaitForAgents(t, "started", "0", "1", "2")
		c.MustRun(t, "add-model", "after-the-restore")
	})
	step(t, "the kept state can be gone back to", func(t *testing.T) {
		each(t, []harness.Node{restored, old[0]}, harness.Node.PowerCut)
		for _, name := range []string{"replica", "binaries", "agent.json"} {
			must(t, os.RemoveAll(filepath.Join(old[0].Dir, name)))
			must(t, os.Rename(filepath.Join(old[0].Dir, "before-generation-2", name), filepath.Join(old[0].Dir, name)))
		}
		// So it is in what a controller of release 0.1.0 has kept.
		editJSON(t, filepath.Join(old[0].Dir, "agent.json"), func(config map[string]any) { delete(config, "controller") })
		wantRefusal(t, runbook.Musterd(t, "y\n", "recover", "--data-dir", old[0].Dir), "--generation 3")
		wantOutput(t, runbook.Musterd(t, "y\n", "recover", "--data-dir", old[0].Dir, "--generation", "3"), "Recovered")
		old[0].PowerOn(t)
		swapClient(t, "new-client", "old-client")
		must(t, writeAt(t, c, old[0]))
		c.MustRun(t, "reconnect")
		wantOutput(t, c.MustRun(t, "models"), "after-the-backup")
		// The controller's own plugin is still broken.
		c.MustRun(t, "kill-controller", "test", "--no-prompt")
	})
}

func TestOldControllersRestartAfterARecovery(t *testing.T) {
	t.Parallel()
	c, nodes := threeAndOne(t)
	survivor, old := nodes[0], nodes[1:3]
	each(t, nodes[:3], harness.Node.PowerCut)
	runbook.Follow(t, c, "A majority is down", map[string]string{"DIR": survivor.Dir})
	survivor.PowerOn(t)
	c.WaitForControllers(t, "0")
	// Neither the cloud nor a redirect tells the others, and their agents attach to each other.
	oldAddresses := []string{addressOf(t, old[0], apiPort), addressOf(t, old[1], apiPort)}
	for _, node := range old {
		breakPlugin(node, t)
		blockRedirects(t, node)
	}
	startOld := func(t *testing.T) {
		for _, node := range old {
			editJSON(t, filepath.Join(node.Dir, "agent.json"), func(config map[string]any) { config["api-addresses"] = oldAddresses })
			node.PowerOn(t)
		}
	}

	step(t, "a client that has seen the new generation changes nothing through the old", func(t *testing.T) {
		survivor.PowerCut(t)
		startOld(t)
		must(t, writeAt(t, c, old[0]))
		editJSON(t, filepath.Join(c.Data, "controllers", c.Name, "controller.json"), func(file map[string]any) {
			file["data"].(map[string]any)["api-addresses"] = oldAddresses
		})
		wantRefusal(t, c.Run(t, "add-model", "lost"), "this client has seen generation 2")
		c.MustRun(t, "reconnect", oldAddresses[0])
		c.MustRun(t, "add-model", "on-the-operators-word", "--no-switch")
		each(t, old, harness.Node.PowerCut)
	})
	step(t, "the survivor's certificate tells them before their first write", func(t *testing.T) {
		survivor.PowerOn(t)
		must(t, writeAt(t, c, survivor))
		startOld(t)
		wantWritesRefused(t, c, old...)
	})
	step(t, "and neither can be recovered by mistake", func(t *testing.T) {
		each(t, nodes[:3], harness.Node.PowerCut)
		wantRefusal(t, runbook.Musterd(t, "y\n", "recover", "--data-dir", old[0].Dir, "--generation", "2"), "generation 2 has been used")
		survivor.PowerOn(t)
		must(t, writeAt(t, c, survivor))
		c.MustRun(t, "reconnect", addressOf(t, survivor, apiPort))
	})
}

func TestAClusterCarriesOnAfterAFailedRestore(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	node, backup := c.Node(t, "0"), filepath.Join(t.TempDir(), "backup.tar")
	c.MustRun(t, "model-config", "boot-delay=1h")
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	c.MustRun(t, "model-config", "boot-delay=0s")
	// The restore changes the client's files.
	client := c.Dial(t)
	write := func() error {
		_, err := client.Models().SetConstraints(harness.Context(t), &musterv1.SetConstraintsRequest{Model: "controller"})
		return err
	}
	node.PowerCut(t)
	restore := c.Start(t, "restore-backup", backup, "--no-prompt")
	harness.Eventually(t, "the restore to take an instance", func() error {
		if taken, _ := filepath.Glob(filepath.Join(c.Data, "local", "*", "musterd.pid")); len(taken) != 2 {
			return fmt.Errorf("there are %v", taken)
		}
		return nil
	})

	node.PowerOn(t)
	harness.Eventually(t, "a write to be refused", func() error {
		err := write()
		if err == nil {
			t.Fatal("a write was taken while the cluster was being restored")
		}
		if strings.Contains(err.Error(), "or is being restored") {
			return nil
		}
		return err
	})

	restore.Signal(t, syscall.SIGINT)
	restore.Wait()
	harness.Eventually(t, "a write to be taken", write)
	c.MustRun(t, "add-machine", "--wait")
}
