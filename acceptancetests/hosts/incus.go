//go:build hosts

package hosts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// incusd is where Debian puts the daemon.
const incusd = "/usr/libexec/incus/incusd"

// Incus is a daemon that one test has to itself, beside the private LXD and in
// its namespaces. It has a btrfs pool, and the test image under the alias Image.
type Incus struct {
	// Dir is its INCUS_DIR.
	Dir string
}

// StartIncus starts a lone server, whose default profile is on a bridge of its own.
func StartIncus(t testing.TB) Incus {
	t.Helper()
	server := startIncusDaemon(t)
	bridge := bridges.Add(1)
	network := fmt.Sprintf("ibr%d", bridge)
	server.Run(t, "storage", "create", "default", "btrfs")
	server.Run(t, "network", "create", network, fmt.Sprintf("ipv4.address=10.77.%d.1/24", bridge), "ipv4.nat=false", "ipv6.address=none")
	server.furnish(t, "network="+network)
	return server
}

// StartIncusCluster starts a cluster with members of the given names, and returns
// the first. Sharing a network namespace, they cannot each make a bridge of one
// name, so their instances join the private LXD's.
func StartIncusCluster(t testing.TB, names ...string) Incus {
	t.Helper()
	var first Incus
	for i, name := range names {
		member, address := startIncusDaemon(t), FreeAddress()
		member.Run(t, "config", "set", "core.https_address="+address)
		if i == 0 {
			first = member
			first.Run(t, "cluster", "enable", name)
			continue
		}
		preseed := filepath.Join(member.Dir, "preseed.yaml")
		writeFile(t, preseed, fmt.Sprintf("cluster: {enabled: true, server_address: %q, cluster_token: %q}\n", address, first.Run(t, "cluster", "add", name)))
		run(t, "sh", "-c", `INCUS_DIR=$1 INCUS_CONF=$1/client exec incus admin init --preseed <"$2"`, "sh", member.Dir, preseed)
	}
	for _, name := range names {
		first.Run(t, "storage", "create", "default", "btrfs", "--target", name)
	}
	first.Run(t, "storage", "create", "default", "btrfs")
	first.furnish(t, "nictype=bridged", "parent="+Bridge)
	return first
}

var ports atomic.Uint32

// FreeAddress returns BridgeAddress with a port that no other test is given.
func FreeAddress() string { return fmt.Sprintf("%s:%d", BridgeAddress, 18000+ports.Add(1)) }

// Run runs the incus command, and returns its trimmed output.
func (s Incus) Run(t testing.TB, args ...string) string {
	t.Helper()
	return run(t, "env", append([]string{"INCUS_DIR=" + s.Dir, "INCUS_CONF=" + s.Dir + "/client", "incus", "--quiet"}, args...)...)
}

// Endpoint is the server's socket, as a cloud's endpoint.
func (s Incus) Endpoint() string { return "unix://" + s.Dir + "/unix.socket" }

func startIncusDaemon(t testing.TB) Incus {
	t.Helper()
	requireIsolation(t)
	// Not t.TempDir: its name is too long for a socket, and containers could not enter it.
	server := Incus{Dir: filepath.Join(os.TempDir(), uniqueName("incus-"))}
	disk := server.Dir + ".disk"
	// On btrfs a new container is a snapshot of the image, not a copy.
	run(t, "sh", "-ec", `mkdir "$1"; truncate -s 20G "$2"; mkfs.btrfs -q "$2"; mount -o loop,nobarrier,noatime,user_subvol_rm_allowed "$2" "$1"`, "sh", server.Dir, disk)
	t.Cleanup(func() { run(t, "sh", "-ec", `umount --lazy "$1"; rm "$2"`, "sh", server.Dir, disk) })
	// With a config file in place, incus prints no advice for first-time users.
	writeFile(t, filepath.Join(server.Dir, "client", "config.yml"), "")

	log, err := os.Create(filepath.Join(server.Dir, "daemon.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	daemon := exec.Command(incusd, "--group", "root")
	// Incus downloads a list of instance types when it starts: keep that on loopback.
	daemon.Env = append(os.Environ(), "INCUS_DIR="+server.Dir, "HTTPS_PROXY=http://127.0.0.1:9", "NO_PROXY="+BridgeAddress)
	daemon.Stdout, daemon.Stderr = log, log
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// An orderly shutdown of a cluster's last member would wait for quorum. Whatever
		// is left running ends with the namespaces.
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
		if t.Failed() {
			text, _ := os.ReadFile(log.Name())
			t.Logf("Incus logged:\n%s", text)
		}
	})
	server.Run(t, "admin", "waitready", "--timeout", "120")
	return server
}

// furnish fills in the default profile, with a NIC of the given keys, and imports the image.
func (s Incus) furnish(t testing.TB, nic ...string) {
	t.Helper()
	s.Run(t, "profile", "device", "add", "default", "root", "disk", "path=/", "pool=default")
	s.Run(t, append([]string{"profile", "device", "add", "default", "eth0", "nic", "name=eth0"}, nic...)...)

	// cloud-init has no datasource for Incus. As in Incus's own images, templates
	// write the instance's config where the NoCloud datasource finds it.
	const seed = "/var/lib/cloud/seed/nocloud-net/"
	additions := t.TempDir()
	metadata := []string{"architecture: " + run(t, "uname", "-m"), "creation_date: 1", "templates:"}
	for path, template := range map[string]string{
		seed + "meta-data":                       "instance-id: {{ instance.name }}\nlocal-hostname: {{ instance.name }}\n",
		seed + "user-data":                       `{{ config_get("cloud-init.user-data", "") }}`,
		seed + "network-config":                  `{{ config_get("cloud-init.network-config", "") }}`,
		"/etc/cloud/cloud.cfg.d/99_zzz_seed.cfg": "datasource_list: [ NoCloud, None ]\n",
	} {
		writeFile(t, filepath.Join(additions, "templates", filepath.Base(path)), template)
		metadata = append(metadata, fmt.Sprintf("  %s: {when: [create, copy], template: %s}", path, filepath.Base(path)))
	}
	writeFile(t, filepath.Join(additions, "metadata.yaml"), strings.Join(metadata, "\n"))
	// Of two files of one name in an archive, unpacking keeps the later.
	image := filepath.Join(additions, "image.tar")
	run(t, "cp", os.Getenv("MUSTER_TEST_IMAGE"), image)
	run(t, "tar", "-C", additions, "-rf", image, "metadata.yaml", "templates")
	s.Run(t, "image", "import", image, "--alias", Image)
}

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}
