package formats

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// fact is something that a fixture holds.
type fact struct {
	// since is the first format whose fixtures hold it.
	since       int
	write, read string
	shows       string
}

const sshKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"

// facts are written in this order. Commands are split at " | ".
var facts = []fact{
	{1, "controller-config | ha-replace-after=45m", "controller-config | ha-replace-after", "45m"},
	{1, "model-defaults | provisioning-retries=5", "model-config | -m | controller | provisioning-retries", "5"},
	{1, "add-model | prod | --config | boot-delay=1ms", "model-config | -m | prod | boot-delay", "1ms"},
	{2, "model-config | -m | prod | power-cycle-after=45m", "model-config | -m | prod | power-cycle-after", "45m"},
	{1, "set-model-constraints | -m | prod | zones=b", "model-constraints | -m | prod", "zones=b"},
	{1, "add-machine | -m | prod | -n | 2 | --wait", "show-machine | -m | prod | 0", "availability-zone=b"},
	{1, "remove-machine | -m | prod | 1 | --no-prompt | --wait", "audit-log", "remove-machine"},
	{1, "add-ssh-key | -m | prod | " + sshKey + " fixture-key", "ssh-keys | -m | prod", "fixture-key"},
	{1, "add-user | auditor", "users", "auditor"},
	{2, "set-label | -m | prod | fixture-label | 0", "show-machine | -m | prod | fixture-label", "label: fixture-label"},
	{2, "grant | auditor | write | prod", "users", "prod:write"},
	{2, "add-ssh-key | -m | controller | --user | auditor | " + sshKey + " owned-key", "audit-log | --action | add-ssh-key", "auditor"},
	{2, "lock-machine | -m | prod | 0", "audit-log | --action | lock-machine", "lock-machine"},
	{2, "unlock-machine | -m | prod | 0", "audit-log | --action | unlock-machine", "unlock-machine"},
	{2, "apply | -m | prod | ./fleet.yaml", "export-fleet | -m | prod", "packages: [fixture]"},
	{unitsSince, "deploy | -m | prod | ./keeper.charm | --to | 0 | --wait", "show-application | -m | prod | keeper", "keeper"},
	{unitsSince, "config | -m | prod | keeper | greeting=stored | --wait", "config | -m | prod | keeper | greeting", "stored"},
	{unitsSince, "exec | -m | prod | --unit | keeper/0 | -- | open-port | 8080/tcp", "show-unit | -m | prod | keeper/0", "8080/tcp"},
	{unitsSince, "deploy | -m | prod | ./keeper.yaml", "export-bundle | -m | prod", "owner: fixture"},
	{unitsSince, "add-secret | -m | prod | login | password=sesame", "show-secret | -m | prod | login | --reveal", "sesame"},
	{unitsSince, "expose | -m | prod | keeper | --to-cidrs | 10.9.0.0/16", "show-application | -m | prod | keeper", "exposed: true"},
	{unitsSince, "exec | -m | prod | --unit | keeper/0 | -- | relation-set | -r | 0 | --app | word=led-among-peers", "show-unit | -m | prod | keeper/0", "led-among-peers"},
	{unitsSince, "run | -m | prod | keeper/0 | recall | word=remembered", "show-task | -m | prod | 2", "word: remembered"},
	{2, "reboot | -m | prod | 0 | --check | echo back-again | --wait", "show-task | -m | prod | 4", "back-again"},
	{2, "rotate-ca | --no-prompt", "rotate-ca | --status", "were replaced"},
}

func words(command string) []string { return strings.Split(command, " | ") }

// pluginStandIn is the cloud's plugin in a fixture: it runs the one under test.
const pluginStandIn = "#!/bin/sh\nexec muster-provider-local \"$@\"\n"

// writeFixtures runs a cluster of the present format, and saves what it stored.
func writeFixtures(t *testing.T, format int) {
	sandbox := newSandbox(t)
	cloud, clouds := endpoint(filepath.Join(sandbox.Data, "local")), filepath.Join(sandbox.Home, "clouds.yaml")
	check(t, os.WriteFile(clouds, fmt.Appendf(nil, "clouds: {rack: {type: local, endpoint: %q}}\n", cloud), 0o600))
	sandbox.MustRun(t, "add-cloud", "rack", clouds)
	c := sandbox.Bootstrap(t, "rack", controllerName)

	// Its release comes before every real one, so that any build can upgrade it.
	release := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-C", checkout, "-trimpath", "-buildvcs=false", "-o", release,
		"-tags", "netgo,osusergo,sqlite_omit_load_extension", "-ldflags",
		"-s -w -X github.com/muster-ha/muster/internal/base/version.stamp=muster-release:"+releaseOf(format)+";", "./cmd/musterd")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the agent: %v\n%s", err, output)
	}
	check(t, os.WriteFile(filepath.Join(release, "muster-provider-local"), []byte(pluginStandIn), 0o700))
	c.MustRun(t, "upgrade-controller", release, "--no-prompt")
	controller := c.Node(t, "0")
	harness.Eventually(t, "the first release to be pruned", func() error {
		if held := must(os.ReadDir(filepath.Join(controller.Dir, "binaries")))(t); len(held) != 2 {
			return fmt.Errorf("the controller holds %v", held)
		}
		return nil
	})
	check(t, os.WriteFile(filepath.Join(sandbox.Home, "keeper.charm"), keeper.Zip(t), 0o600))
	check(t, os.WriteFile(filepath.Join(sandbox.Home, "fleet.yaml"), []byte("machines: {fixture-label: {one-per-zone: true, user-data: 'packages: [fixture]'}}"), 0o600))
	check(t, os.WriteFile(filepath.Join(sandbox.Home, "keeper.yaml"), []byte("applications: {keeper: {charm: ./keeper.charm, num_units: 1, annotations: {owner: fixture}}}"), 0o600))
	for _, f := range facts {
		c.MustRun(t, words(f.write)...)
	}
	backupPath := filepath.Join(sandbox.Home, "backup.tar")
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", backupPath)
	for _, id := range c.Instances() {
		c.Instance(id).PowerCut(t)
	}

	agent := digestOf(must(os.ReadFile(filepath.Join(release, "musterd")))(t))
	dir := fixtureDir(format)
	check(t, os.MkdirAll(dir, 0o755))
	for name, files := range map[string][]file{
		filesName:  collect(t, sandbox.Data),
		backupName: readTar(t, bytes.NewReader(must(os.ReadFile(backupPath))(t))),
	} {
		replaceAll(files, cloud, placeholder)
		for i, f := range files {
			if filepath.Base(f.name) == agent {
				files[i].content = standIn
			}
			if bytes.Contains(files[i].content, []byte(filepath.Dir(sandbox.Data))) {
				t.Fatalf("%s still names a folder of this machine", f.name)
			}
		}
		save(t, filepath.Join(dir, name), files)
	}
}

// collect leaves out what an agent does not need to start.
func collect(t *testing.T, root string) (files []file) {
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case strings.HasSuffix(name, "/replica/state"):
			return fs.SkipDir
		case filepath.Dir(filepath.Dir(name)) == "local" && slices.Contains([]string{"hooks", "charms"}, entry.Name()):
			// The agent installs the hook tools itself. Without its archives, a new unit needs the controller's.
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), "logs-"):
			// The lines that debug-log keeps name folders of this machine.
		case entry.Type().IsRegular() && !slices.Contains([]string{"musterd", "musterd.log", "musterd.pid"}, entry.Name()):
			files = append(files, file{name, int64(must(entry.Info())(t).Mode().Perm()), must(os.ReadFile(filepath.Join(root, name)))(t)})
		}
		return nil
	}))
	return files
}
