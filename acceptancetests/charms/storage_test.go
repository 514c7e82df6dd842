package charms

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestLocalRefusalsRecordNothing(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	client, web := c.Dial(t), testcharm.Named("web")
	for text, files := range map[string]testcharm.Files{
		"escapes":           web.With(testcharm.Files{"../outside": ""}),
		"not valid YAML":    web.WithMetadata("provides: ["),
		"Kubernetes charm":  web.WithMetadata("assumes: [k8s-api]"),
		"assumes juju >= 4": web.WithMetadata("assumes: [juju >= 4]"),
		"block storage":     web.WithMetadata("storage: {disk: {type: block}}"),
	} {
		wantRefusal(t, c.Run(t, "deploy", files.Archive(t)), text)
		// The controller checks too, since not every client is the CLI.
		archive := files.Zip(t)
		must(t, client.UploadCharm(harness.Context(t), bytes.NewReader(archive), int64(len(archive)), testcharm.SHA256(archive)))
		_, err := client.Applications().Deploy(harness.Context(t), &musterv1.DeployRequest{
			Model: "controller", Charm: &musterv1.CharmSource{Sha256: testcharm.SHA256(archive)},
		})
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("the API answered %v, want %q", err, text)
		}
	}
	wantRefusal(t, c.Run(t, "deploy", web.With(testcharm.Files{"charmcraft.yaml": ""}).Folder(t)), "charmcraft pack")
	wantRefusal(t, c.Run(t, "deploy", web.Folder(t), "--resource", "data="+writeFile(t, nil)), `no resource "data"`)
	if err := client.UploadCharm(harness.Context(t), strings.NewReader("a"), 1, testcharm.SHA256(nil)); err == nil || !strings.Contains(err.Error(), "wrong checksum") {
		t.Errorf("an upload with the wrong checksum: %v", err)
	}
	wantApplications(t, c)
}

func TestAReplacedCharmIsDeleted(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	old := testcharm.Named("web")
	next := old.With(testcharm.Files{"version": "2"})
	c.MustRun(t, "deploy", old.Archive(t), "--to", "0", "--wait")
	c.MustRun(t, "refresh", "web", "--path", next.Archive(t), "--wait")
	waitUntilHeld(t, false, []harness.Node{c.Node(t, "0")}, old.Zip(t))
	if !holds(c.Node(t, "0"), next.Zip(t)) {
		t.Error("the charm in use was deleted")
	}
}

func TestCharmsOutliveControllers(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "add-machine", "--wait")
	web, db, data := testcharm.Named("web").WithMetadata(dataResource), testcharm.Named("db"), []byte("some data")
	all := [][]byte{web.Zip(t), db.Zip(t), data}
	backup := filepath.Join(t.TempDir(), "backup.tar")
	nodes := []harness.Node{c.Node(t, "0")}

	step(t, "stored once for two applications", func(t *testing.T) {
		count := func() int {
			entries, err := os.ReadDir(filepath.Join(nodes[0].Dir, "binaries"))
			must(t, err)
			return len(entries)
		}
		before := count()
		for _, name := range []string{"a", "b"} {
			c.MustRun(t, "deploy", web.Archive(t), name, "--to", "1", "--resource", "data="+writeFile(t, data), "--wait")
		}
		if added := count() - before; added != 2 {
			t.Errorf("%d files were added for a charm and a resource", added)
		}
	})
	step(t, "a new controller has them when it votes", func(t *testing.T) {
		c.MustRun(t, "enable-ha")
		c.WaitForControllers(t, "0", "2", "3")
		nodes = append(nodes, c.Node(t, "2"), c.Node(t, "3"))
		for _, node := range nodes {
			if !holds(node, web.Zip(t)) || !holds(node, data) {
				t.Errorf("%s lacks a file", node.Dir)
			}
		}
	})
	step(t, "a controller that was down catches up", func(t *testing.T) {
		nodes[2].PowerCut(t)
		c.MustRun(t, "deploy", db.Archive(t), "--to", "1", "--wait")
		nodes[2].PowerOn(t)
		waitUntilHeld(t, true, nodes, all...)
		c.WaitForControllers(t, "0", "2", "3")
	})
	step(t, "an upload may have missed the controller that is asked", func(t *testing.T) {
		archive := testcharm.Named("late").Zip(t)
		client := c.Dial(t)
		must(t, client.UploadCharm(harness.Context(t), bytes.NewReader(archive), int64(len(archive)), testcharm.SHA256(archive)))
		// Whichever controller answers, it lacks the file in one of the rounds.
		for _, lacking := range nodes {
			waitUntilHeld(t, true, nodes, archive)
			must(t, os.Remove(storedAt(lacking, archive)))
			_, err := client.Applications().Deploy(harness.Context(t), &musterv1.DeployRequest{
				Model: "controller", Charm: &musterv1.CharmSource{Sha256: testcharm.SHA256(archive)}, DryRun: true,
			})
			must(t, err)
		}
	})
	step(t, "a recovery keeps them", func(t *testing.T) {
		for _, node := range nodes {
			node.PowerCut(t)
		}
		command := exec.CommandContext(harness.Context(t), harness.Binary(t, "musterd"), "recover", "--data-dir", nodes[2].Dir)
		command.Stdin = strings.NewReader("y\n")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		nodes[2].PowerOn(t)
		c.WaitForControllers(t, "3")
		c.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	})
	var restored []harness.Node
	step(t, "a restore brings them back", func(t *testing.T) {
		nodes[2].PowerCut(t)
		c.MustRun(t, "restore-backup", backup, "--no-prompt")
		restored = []harness.Node{c.Node(t, c.Leader(t))}
		waitUntilHeld(t, true, restored, all...)
		c.MustRun(t, "add-unit", "a", "--wait")
	})
	step(t, "deleted with their last user, unless they have just been uploaded again", func(t *testing.T) {
		client, archive := c.Dial(t), db.Zip(t)
		must(t, client.UploadCharm(harness.Context(t), bytes.NewReader(archive), int64(len(archive)), testcharm.SHA256(archive)))
		for _, name := range []string{"a", "db"} {
			c.MustRun(t, "remove-application", name, "--no-prompt", "--wait")
		}
		waitUntilHeld(t, true, restored, all...)
		c.MustRun(t, "remove-application", "b", "--no-prompt", "--wait")
		waitUntilHeld(t, false, restored, web.Zip(t), data)
		_, err := client.Applications().Deploy(harness.Context(t), &musterv1.DeployRequest{
			Model: "controller", Charm: &musterv1.CharmSource{Sha256: testcharm.SHA256(archive)}, Placements: []string{"1"},
		})
		must(t, err)
	})
	for _, node := range nodes {
		node.Scrap(t)
	}
}
