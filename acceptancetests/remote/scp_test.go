package remote

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func (r racks) scp(t *testing.T) {
	scp := func(flags string, rest ...string) harness.Result {
		return r.Run(t, slices.Concat([]string{"scp"}, strings.Fields(flags), []string{"--", "-F", os.DevNull, "-B"}, rest)...)
	}
	copies := func(result harness.Result) {
		t.Helper()
		if result.Code != 0 {
			t.Fatal(result)
		}
	}
	says(t, r.MustFail(t, "scp", "notes", "1").Stderr, "put a colon after it")
	says(t, scp("", "notes", "web:").Stderr, "matches 2 machines")

	local, content := t.TempDir(), strings.Repeat("0123456789abcde\n", 1<<13)
	notes := write(t, filepath.Join(local, "my: notes"), content)
	for _, target := range []string{"1:", "ubuntu@db/0:first"} {
		harness.Eventually(t, "the machine's host key to be known", func() error {
			if result := scp("", notes, target); result.Code != 0 {
				return errors.New(result.String())
			}
			return nil
		})
	}
	first, second := r.homeOf("web-r1-01"), r.homeOf("web-r2-01")
	equal(t, read(filepath.Join(first, "my: notes")) == content && read(filepath.Join(second, "first")) == content, true)

	copies(scp("--proxy", "-rC", local, "web-r1-01:/home/ubuntu/tree"))
	copies(scp("-r", "1:tree", "tag=ssd:"))
	back := t.TempDir()
	copies(scp("", "-r", "db/leader:tree", "1:my*", back))
	equal(t, read(filepath.Join(back, "tree", "my: notes")) == content && read(filepath.Join(back, "my: notes")) == content, true)

	equal(t, scp("", "1:missing", back).Code, 1)
	says(t, scp("", notes, "root@1:").Stderr, "root@", "Permission denied")
	equal(t, r.MustRun(t, sshTo("web-r2-01", "hostname")...).Stdout, "web-r2-01\n")

	// Each machine is held to its own key, though one run of scp knows both.
	keyFile := func(home string) string {
		return filepath.Join(home, "..", "..", "etc", "ssh", "ssh_host_ed25519_key.pub")
	}
	write(t, keyFile(first), newKey(t, "foreign").line+"\n")
	harness.Eventually(t, "scp to refuse the machine's old key", func() error {
		if result := scp("", "-oStrictHostKeyChecking=no", "2:first", "1:"); result.Code == 0 || !strings.Contains(result.Stderr, "Host key verification failed") {
			return errors.New(result.String())
		}
		return nil
	})
	copies(scp("--no-host-key-checks", notes, "1:"))
}
