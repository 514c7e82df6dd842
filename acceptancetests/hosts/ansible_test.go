//go:build hosts

package hosts_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// checkAnsibleInventory has the real Ansible read the inventory of three controllers.
func checkAnsibleInventory(t *testing.T, inventory string) {
	home := t.TempDir()
	path := filepath.Join(home, "inventory.yaml")
	if err := os.WriteFile(path, []byte(inventory), 0o600); err != nil {
		t.Fatal(err)
	}
	var complaints strings.Builder
	list := exec.CommandContext(harness.Context(t), "/usr/bin/ansible-inventory", "--inventory", path, "--list")
	list.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + home, "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_UNPARSED_FAILED=true"}
	list.Stderr = &complaints
	listing, err := list.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("ansible-inventory: %v\n%s", err, &complaints)
	}
	var groups map[string]struct{ Hosts []string }
	if err := json.Unmarshal(listing, &groups); err != nil {
		t.Fatal(err)
	}
	if want := []string{"controller-0", "controller-1", "controller-2"}; !slices.Equal(groups["controllers"].Hosts, want) {
		t.Errorf("the controllers are not %v in:\n%s", want, listing)
	}
}
