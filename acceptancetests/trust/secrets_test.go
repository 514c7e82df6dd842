package trust

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// watchArguments collects the command lines of the processes that work under a
// folder, until stop is called.
func watchArguments(root string) (stop func() string) {
	seen, done := map[string]bool{}, make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			for _, process := range must(filepath.Glob("/proc/[0-9]*")) {
				// A process may end at any moment.
				if dir, _ := os.Readlink(process + "/cwd"); strings.HasPrefix(dir, root) {
					line, _ := os.ReadFile(process + "/cmdline")
					seen[string(line)] = true
				}
			}
			select {
			case <-done:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	})
	return sync.OnceValue(func() (lines string) {
		close(done)
		watching.Wait()
		for line := range seen {
			lines += line + "\n"
		}
		return lines
	})
}

// A private key in PEM, or the bare start of one in either encoding; or a join token.
const keyOrToken = `PRIVATE KEY-----|MIGHAgEAMBMGByqGSM49|b3BlbnNzaC1rZXktdjE|[\w-]{16}\.[0-9a-f]{64}`

func TestSecretsStayOutOfSight(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	cloud := s.StartMAAS(t, "testdata/two-nodes.yaml")
	credentials := filepath.Join(cloud, "credentials.yaml")
	// The last part of a MAAS key is the secret, and the others travel in requests.
	apiKey := regexp.MustCompile(`maas-oauth: \S+:(\w+):(\w+)`).FindStringSubmatch(string(must(os.ReadFile(credentials))))
	secret := regexp.MustCompile(keyOrToken + "|" + apiKey[1] + "|" + apiKey[2])
	check := func(where, text string) {
		t.Helper()
		if at := secret.FindStringIndex(text); at != nil {
			t.Errorf("a secret shows in %s: %q", where, text[max(0, at[0]-200):at[1]])
		}
	}

	arguments := watchArguments(filepath.Dir(s.Home))
	defer arguments()
	for _, line := range []string{
		"add-cloud maas -f " + filepath.Join(cloud, "clouds.yaml"), "add-credential maas -f " + credentials,
		"bootstrap maas secretive --config logging-config=<root>=TRACE", "add-machine --wait", "update-credential maas -f " + credentials,
		"credentials --format yaml", "clouds --format yaml", "controllers --format yaml", "show-controller", "status --format yaml",
		"show-machine 1", "model-config", "controller-config", "renew-certificate",
	} {
		check(line, s.MustRun(t, append(strings.Fields(line), "--debug")...).Output())
	}
	check("doctor", s.Run(t, "doctor", "--debug").Output())
	c := &harness.Cluster{Sandbox: s, Name: "secretive"}
	nodes := []harness.Node{c.Node(t, "0"), c.Node(t, "1")}
	for _, node := range nodes {
		if err := holds(node.Log(), "level=DEBUG"); err != nil {
			t.Error(err)
		}
		check("an agent's log", node.Log())
	}
	if err := holds(arguments(), "musterd"); err != nil {
		t.Error(err)
	}
	check("a process's arguments", arguments())

	for _, dir := range []string{s.Data, nodes[0].Dir, nodes[1].Dir} {
		if checkModes(t, dir, secret) == 0 {
			t.Errorf("no file in %s holds a secret, so the test no longer knows one", dir)
		}
	}
}

// checkModes returns how many files under a folder hold a secret.
func checkModes(t *testing.T, dir string, secret *regexp.Regexp) (holding int) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // Files come and go under a running agent.
		}
		info, statErr := entry.Info()
		if statErr != nil || info.Size() > 4<<20 && info.Mode()&0o100 != 0 {
			return nil //nolint:nilerr // As above; and programs hold the words that mark a key.
		}
		content, _ := os.ReadFile(path)
		if secret.Match(bytes.ReplaceAll(content, []byte{0}, nil)) {
			holding++
			if info.Mode().Perm() != 0o600 {
				t.Errorf("%s holds a secret, and has mode %v", path, info.Mode())
			}
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
	return holding
}
