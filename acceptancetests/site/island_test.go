package site

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const islandVariable = "MUSTER_TEST_ISLAND"

// onIsland reports whether the test is in a network namespace of its own, with
// nothing but a loopback device that has the first addresses of an IPv6 subnet.
// If not, it runs the test again in one, which needs no root.
func onIsland(t *testing.T, subnet netip.Prefix) bool {
	t.Helper()
	ip, err := exec.LookPath("ip")
	if err != nil {
		if ip, err = exec.LookPath("/sbin/ip"); err != nil {
			t.Fatal("setting up a network namespace needs ip, from iproute2")
		}
	}
	if os.Getenv(islandVariable) == t.Name() {
		commands := "link set lo up\n"
		for address, i := subnet.Addr().Next(), 0; i < 16; address, i = address.Next(), i+1 {
			commands += fmt.Sprintf("address add %s dev lo nodad\n", netip.PrefixFrom(address, subnet.Bits()))
		}
		setUp := exec.CommandContext(t.Context(), ip, "-batch", "-")
		setUp.Stdin = strings.NewReader(commands)
		if output, err := setUp.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return true
	}
	self, err := os.Executable()
	must(t, err)
	var output strings.Builder
	again := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=15m")
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), islandVariable+"="+t.Name()), &output, &output
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
	}
	if err := again.Start(); err != nil {
		t.Fatalf("this test needs a user and a network namespace of its own, which this system refuses: %v", err)
	}
	if err := again.Wait(); err != nil || !strings.Contains(output.String(), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("in its namespace, the test ended with %v:\n%s", err, &output)
	}
	return false
}
