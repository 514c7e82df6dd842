package formats

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

var write = flag.Bool("write", false, "write the fixtures of the present format first")

const (
	checkout       = "../.."
	controllerName = "fixture"
	filesName      = "files.tar.gz"
	backupName     = "backup.tar.gz"
)

func fixtureDir(format int) string { return filepath.Join("testdata", fmt.Sprint(format)) }

func releaseOf(format int) string { return fmt.Sprintf("0.0.%d", format) }

func newSandbox(t *testing.T) *harness.Sandbox {
	sandbox := harness.New(t)
	sandbox.Setenv("PATH", filepath.Dir(harness.Binary(t, "muster-provider-local"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	return sandbox
}

func TestEveryFormatOpensAndUpgrades(t *testing.T) {
	present := len(must(os.ReadDir(filepath.Join(checkout, "internal/controller/store/schema")))(t))
	if *write && !t.Run("write", func(t *testing.T) { writeFixtures(t, present) }) {
		return
	}
	// A fixture's addresses are fixed, so test runs on one host take turns.
	harness.Eventually(t, "another run of this test to end", func() error {
		turn, err := net.Listen("unix", "@muster-format-fixtures")
		if err == nil {
			t.Cleanup(func() { _ = turn.Close() })
		}
		return err
	})
	for format := 1; format <= present; format++ {
		t.Run(fmt.Sprint("the data folders and client files of format ", format), func(t *testing.T) {
			c := newCluster(t)
			startFrom(t, c, prepare(t, c, format, filesName))
			c.WaitForControllers(t, "0")
			checkAndUpgrade(t, c, format, present)
			c.MustRun(t, "upgrade-model", "-m", "prod", "--no-prompt")
			harness.Eventually(t, "the machine's own agent to answer", func() error {
				if result := c.Run(t, "engine-report", "0", "-m", "prod"); result.Code != 0 {
					return errors.New(result.String())
				}
				return nil
			})
			checkUnit(t, c, format)
		})
		t.Run(fmt.Sprint("the backup of format ", format, ", at its own release"), func(t *testing.T) {
			c, _ := restore(t, format, "--agent-version", releaseOf(format))
			checkAndUpgrade(t, c, format, present)
			checkUnit(t, c, format)
		})
		t.Run(fmt.Sprint("the backup of format ", format, ", at the client's release"), func(t *testing.T) {
			c, result := restore(t, format)
			if wayBack := "--agent-version " + releaseOf(format); !strings.Contains(result.Stderr, wayBack) {
				t.Errorf("%q is missing from:\n%s", wayBack, result)
			}
			if !strings.Contains(result.Stderr, "model prod: machine 0 (") {
				t.Errorf("the other model is not named:\n%s", result)
			}
			if release := checkFacts(t, c, format, present); release == releaseOf(format) {
				t.Errorf("the cluster is still at release %s", release)
			}
			prod := must(c.Dial(t).Upgrades().GetUpgrade(harness.Context(t), &musterv1.GetUpgradeRequest{Model: "prod"}))(t)
			if prod.GetVersion() != releaseOf(format) {
				t.Errorf("the other model is at %s before upgrade-model", prod.GetVersion())
			}
			// The user was suspended, whichever format the backup is of.
			if users := c.MustRun(t, "users"); !strings.Contains(users.Stdout, "suspended") {
				t.Errorf("nobody is suspended:\n%s", users)
			}
			c.MustRun(t, "add-machine", "-m", "controller", "--wait")
			checkUnit(t, c, format)
		})
	}
}

func newCluster(t *testing.T) *harness.Cluster {
	return &harness.Cluster{Sandbox: newSandbox(t), Name: controllerName}
}

// startFrom puts files in the sandbox, and starts the instances among them.
func startFrom(t *testing.T, c *harness.Cluster, files []file) {
	for _, f := range files {
		path := filepath.Join(c.Data, f.name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, f.content, fs.FileMode(f.mode)))
	}
	for _, id := range c.Instances() {
		c.Instance(id).PowerOn(t)
	}
}

// restore starts a controller from a format's backup. The machine of the fixture's unit has outlived the old one.
func restore(t *testing.T, format int, flags ...string) (*harness.Cluster, harness.Result) {
	c := newCluster(t)
	if format >= unitsSince {
		startFrom(t, c, unitsMachine(prepare(t, c, format, filesName)))
	}
	files, path := prepare(t, c, format, backupName), filepath.Join(c.Home, "backup.tar")
	absent := giveAgent(t, files, must(os.ReadFile(harness.Binary(t, "musterd")))(t))
	var archive bytes.Buffer
	writeTar(t, &archive, files)
	check(t, os.WriteFile(path, archive.Bytes(), 0o600))
	result := c.MustRun(t, append([]string{"restore-backup", path, "--no-prompt"}, flags...)...)
	// The state still names the agent that was left out.
	check(t, os.WriteFile(filepath.Join(c.Node(t, c.Leader(t)).Dir, absent), standIn, 0o700))
	return c, result
}

// prepare returns a fixture's files, made fit for this sandbox and this year.
func prepare(t *testing.T, c *harness.Cluster, format int, name string) []file {
	files := load(t, filepath.Join(fixtureDir(format), name))
	replaceAll(files, placeholder, endpoint(filepath.Join(c.Data, "local")))
	for i, f := range files {
		if filepath.Ext(f.name) == ".raft" {
			files[i].content = resum(t, f.content)
		}
	}
	redate(t, load(t, filepath.Join(fixtureDir(format), backupName))[0].content, files)
	return files
}

// giveAgent puts an agent in a backup, and brings its checksums up to date. It
// returns the name of the one that it replaced.
func giveAgent(t *testing.T, files []file, agent []byte) (replaced string) {
	var manifest map[string]json.RawMessage
	var binaries []map[string]any
	check(t, json.Unmarshal(files[0].content, &manifest))
	check(t, json.Unmarshal(manifest["binaries"], &binaries))
	for i, f := range files {
		switch {
		case f.name == "state.db":
			manifest["state"] = fmt.Appendf(nil, `{"sha256":%q,"size":%d}`, digestOf(f.content), len(f.content))
		case bytes.Equal(f.content, standIn):
			replaced, files[i].name, files[i].content = f.name, "binaries/"+digestOf(agent), agent
			listed := binaries[slices.IndexFunc(binaries, func(b map[string]any) bool { return b["name"] == "musterd" })]
			listed["sha256"], listed["size"] = digestOf(agent), len(agent)
		}
	}
	manifest["binaries"] = must(json.Marshal(binaries))(t)
	files[0].content = must(json.Marshal(manifest))(t)
	files[1].content = fmt.Appendf(nil, "%s  %s\n", digestOf(files[0].content), files[0].name)
	return replaced
}

// checkFacts reads the facts of a format's fixture from a state that is at
// wantFormat. It returns the cluster's release.
func checkFacts(t *testing.T, c *harness.Cluster, format, wantFormat int) (release string) {
	for _, f := range facts {
		if f.since > format {
			continue
		}
		if result := c.MustRun(t, words(f.read)...); !strings.Contains(result.Stdout, f.shows) {
			t.Errorf("%q is missing from:\n%s", f.shows, result)
		}
	}
	state := must(c.Dial(t).Upgrades().GetUpgrade(harness.Context(t), &musterv1.GetUpgradeRequest{Model: "controller"}))(t)
	if int(state.GetFormat()) != wantFormat {
		t.Errorf("the state is at format %d; want %d", state.GetFormat(), wantFormat)
	}
	return state.GetVersion()
}

// checkAndUpgrade reads a fixture's facts at its own format, and again at the present one.
func checkAndUpgrade(t *testing.T, c *harness.Cluster, format, present int) {
	if release := checkFacts(t, c, format, format); release != releaseOf(format) {
		t.Errorf("the cluster is at release %s", release)
	}
	c.MustRun(t, "upgrade-controller", "--no-prompt", "--no-wait")
	c.WaitFor(t, "the upgrade to finish", func(s harness.Status) error {
		if s.Model.Version == releaseOf(format) {
			return fmt.Errorf("status says %q", s.Model.Status.Message)
		}
		return nil
	})
	checkFacts(t, c, format, present)
}
