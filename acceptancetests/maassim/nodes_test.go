package maassim_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

const sshPort = 17022

// fakeAgent reports how it was started, and leaves a child behind.
const fakeAgent = `#!/bin/sh
echo "agent in $2 says $GREETING $FROM_FILE"
sleep 1000 &
echo $! > "$2/child.pid"
echo $$ > "$2/musterd.pid"
wait
`

const installScript = `#!/bin/sh
set -eu
chmod 700 /var/lib/muster/musterd
echo 'FROM_FILE="a b"' > /var/lib/muster/env
cat > /etc/systemd/system/musterd.service <<'UNIT'
[Service]
Environment="GREETING=it's $(text) 100%%"
EnvironmentFile=-/var/lib/muster/env
ExecStart=/var/lib/muster/musterd --data-dir /var/lib/muster
UNIT
systemctl daemon-reload
systemctl enable --now musterd.service
`

func userData(text string) string {
	return "user_data=" + base64.StdEncoding.EncodeToString([]byte(text))
}

func startNodes(t *testing.T) *rig {
	return start(t, maassim.Config{Inventory: inventory(t, "inventories/two-spaces")})
}

// awaitLine returns a file's text once it ends in a newline.
func awaitLine(t *testing.T, path ...string) string {
	t.Helper()
	var text []byte
	eventually(t, filepath.Join(path...)+" is written", func() bool {
		text, _ = os.ReadFile(filepath.Join(path...))
		return bytes.HasSuffix(text, []byte("\n"))
	})
	return strings.TrimSpace(string(text))
}

func alive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestUserDataDownloadsAndStartsAnAgent(t *testing.T) {
	controller := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, fakeAgent)
	}))
	defer controller.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: controller.Certificate().Raw})

	// maassim-curl is what stands in for curl on a host that has none.
	for _, curl := range []string{"curl", "maassim-curl"} {
		t.Run(curl, func(t *testing.T) {
			r := start(t, maassim.Config{Inventory: inventory(t, "inventories/two-spaces"), Dir: filepath.Join(t.TempDir(), "it's a $dir")})
			fetch := fmt.Sprintf("%s --disable -fsS --noproxy '*' --cacert /var/lib/muster/ca --connect-to example.com:443:%s -o /var/lib/muster/musterd https://example.com/agent", curl, controller.Listener.Addr())
			r.deploy("node-a", userData(fmt.Sprintf(`#cloud-config
write_files:
  - {path: /var/lib/muster/ca, encoding: b64, content: %s}
  - {path: /var/lib/muster/header, permissions: "0600", content: "Authorization: Bearer token\n"}
  - {path: /var/lib/muster/install.sh, permissions: "0700", content: %q}
  - {path: /etc/motd, content: "see /etc/"}
  - {path: /etc/motd, append: true, content: "motd\n"}
runcmd:
  - %q
  - %q
  - echo "%x  /var/lib/muster/musterd" | sha256sum -c && /var/lib/muster/install.sh
  - [echo, "it's $(text)"]
`, base64.StdEncoding.EncodeToString(ca), installScript, fetch+" 2>/dev/null; echo $? > /etc/refused",
				fetch+" --header @/var/lib/muster/header", sha256.Sum256([]byte(fakeAgent)))))

			dir, root := r.NodeDir("node-a"), r.NodeRoot("node-a")
			eventually(t, "user data has run", func() bool { return exists(root + "/var/lib/cloud/instance/boot-finished") })
			if log := awaitLine(t, root, "var/log/cloud-init-output.log"); !strings.HasSuffix(log, "musterd: OK\nit's $(text)") {
				t.Fatalf("user data printed %q", log)
			}
			same(t, "status without the token", awaitLine(t, root, "etc/refused"), "22")
			same(t, "a plain file", awaitLine(t, root, "etc/motd"), "see /etc/motd")
			if log := awaitLine(t, dir, "musterd.log"); !strings.HasSuffix(log, "/nodes/node-a says it's $(text) 100% a b") {
				t.Fatalf("the agent logged %q", log)
			}
			agent, child := awaitLine(t, dir, "musterd.pid"), awaitLine(t, dir, "child.pid")
			same(t, "running", []bool{alive(agent), alive(child)}, []bool{true, true})
			r.release("node-a")
			same(t, "left behind", []bool{alive(agent), alive(child), exists(dir), exists(root)}, make([]bool, 4))
		})
	}
}

func newSigner(t *testing.T) ssh.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	check(t, err)
	return signer
}

func (r *rig) deployWithKey(name string, signer ssh.Signer) maassim.NodeState {
	return r.deploy(name, userData(fmt.Sprintf("#cloud-config\nusers: [default, {name: ubuntu, ssh_authorized_keys: [%q]}]\n",
		ssh.MarshalAuthorizedKey(signer.PublicKey()))))
}

func (r *rig) login(name string, addr netip.Addr, user string, signer ssh.Signer) (*ssh.Client, error) {
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(awaitLine(r.t, r.NodeRoot(name), "etc/ssh/ssh_host_ed25519_key.pub")))
	check(r.t, err)
	client, err := ssh.Dial("tcp", netip.AddrPortFrom(addr, sshPort).String(), &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.FixedHostKey(hostKey), Timeout: patience,
	})
	if err == nil {
		r.t.Cleanup(func() { _ = client.Close() })
	}
	return client, err
}

// run runs a command, or a shell if it is empty.
func run(t *testing.T, client *ssh.Client, command, stdin string, wantStatus int) string {
	t.Helper()
	session, err := client.NewSession()
	check(t, err)
	var stdout, stderr strings.Builder
	session.Stdin, session.Stdout, session.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if command == "" {
		check(t, session.Shell())
		err = session.Wait()
	} else {
		err = session.Run(command)
	}
	status := 0
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		status, err = exit.ExitStatus(), nil
	}
	check(t, err)
	same(t, fmt.Sprintf("status of %q (%s)", command, &stderr), status, wantStatus)
	return strings.TrimSpace(stdout.String())
}

func TestAnAgentCanBeInstalledOverSSH(t *testing.T) {
	r, signer := startNodes(t), newSigner(t)
	node := r.deployWithKey("node-a", signer)
	client, err := r.login("node-a", node.Addresses[1], "ubuntu", signer)
	check(t, err)

	same(t, "cloud-init", run(t, client, "cloud-init status --wait", "", 0), "status: done")
	run(t, client, "sudo -n sh -c 'cat > /var/lib/muster/musterd'", fakeAgent, 0)
	run(t, client, "cat > /var/lib/muster/install.sh", installScript, 0)
	same(t, "the upload", run(t, client, "cat /var/lib/muster/install.sh", "", 0)+"\n", installScript)
	run(t, client, "systemctl start musterd", "", 1)
	run(t, client, "sudo -n sh -c 'sh -e /var/lib/muster/install.sh'", "", 0)
	first := awaitLine(t, r.NodeDir("node-a"), "musterd.pid")
	run(t, client, "systemctl start musterd && systemctl is-active musterd", "", 0)
	run(t, client, "rm /var/lib/muster/musterd.pid; systemctl restart musterd", "", 0)
	second := awaitLine(t, r.NodeDir("node-a"), "musterd.pid")
	same(t, "old and new agent alive", []bool{alive(first), alive(second)}, []bool{false, true})
	run(t, client, "systemctl disable --now musterd; systemctl is-active musterd", "", 3)

	same(t, "a script on stdin", run(t, client, "sh -s one", "cat /etc/hostname; echo $1; exit 7", 7), "node-a\none")
	same(t, "a shell", run(t, client, "", "cat /etc/hostname\nexit 4\n", 4), "node-a")
	run(t, client, "sh /var/lib/muster/absent.sh", "", 127)
}

func TestSSHLetsInOnlyUbuntuWithAGivenKey(t *testing.T) {
	r, signer := startNodes(t), newSigner(t)
	addr := r.deployWithKey("one-nic", signer).Addresses[0]
	if _, err := r.login("one-nic", addr, "root", signer); err == nil {
		t.Error("root logged in")
	}
	if _, err := r.login("one-nic", addr, "ubuntu", newSigner(t)); err == nil {
		t.Error("a stranger logged in")
	}
	first := awaitLine(t, r.NodeRoot("one-nic"), "etc/ssh/ssh_host_ed25519_key.pub")
	r.release("one-nic")
	r.deployWithKey("one-nic", signer)
	if awaitLine(t, r.NodeRoot("one-nic"), "etc/ssh/ssh_host_ed25519_key.pub") == first {
		t.Error("the host key survived a release")
	}
}

func TestSSHForwardsToLoopback(t *testing.T) {
	r, signer := startNodes(t), newSigner(t)
	client, err := r.login("one-nic", r.deployWithKey("one-nic", signer).Addresses[0], "ubuntu", signer)
	check(t, err)
	r.client.Transport.(*http.Transport).DialContext = client.DialContext
	r.expect(200, "GET zones/")
	// An empty host is no loopback address, yet could reach only the simulator.
	_, err = client.Dial("tcp", strings.TrimSuffix(strings.TrimPrefix(r.URL(), "http://127.0.0.1"), "/MAAS"))
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); !ok || refusal.Reason != ssh.Prohibited {
		t.Errorf("got %v; want the forward prohibited", err)
	}
}

func TestCloseKillsOnlyTheNodesOwnAgents(t *testing.T) {
	r := startNodes(t)
	byHand := func(dir string) string {
		cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", "echo started; read never", "musterd", "--data-dir", dir)
		_, err := cmd.StdinPipe()
		check(t, err)
		stdout, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
		_, err = stdout.Read(make([]byte, 16))
		check(t, err)
		return fmt.Sprint(cmd.Process.Pid)
	}
	r.deploy("node-a")
	r.deploy("node-b")
	r.deploy("node-c", userData("#!/bin/sh\n(sleep 1000 & echo $! > /var/lib/muster/orphan.pid)\n"+
		`env -i JUJU_CHARM_DIR="/var/lib/muster/units/unit-web-0/charm" setsid sh -c 'echo $$ > /var/lib/muster/workload.pid; exec sleep 1000' &`+"\n"))
	restarted, stranger := byHand(r.NodeDir("node-a")), byHand(t.TempDir())
	check(t, os.WriteFile(r.NodeDir("node-a")+"/musterd.pid", []byte(restarted+"\n"), 0o600))
	check(t, os.WriteFile(r.NodeDir("node-b")+"/musterd.pid", []byte(stranger+"\n"), 0o600))
	orphan := awaitLine(t, r.NodeDir("node-c"), "orphan.pid")
	workload := awaitLine(t, r.NodeDir("node-c"), "workload.pid")
	check(t, r.Close())
	same(t, "what a hook started is alive", alive(workload), false)
	same(t, "restarted, orphan and stranger alive", []bool{alive(restarted), alive(orphan), alive(stranger)}, []bool{false, false, true})
	same(t, "the folder stays", exists(r.NodeDir("node-a")), true)
}

func TestAFailedDeploymentRunsNothing(t *testing.T) {
	r := start(t, maassim.Config{Inventory: inventory(t, "inventories/failed-deployment")})
	reply := decode[machine](t, r.expect(200, r.op("flaky", "deploy"), userData("#cloud-config\n{}")).body)
	same(t, "addresses in the reply", reply.IPAddresses, []string{})
	same(t, "addresses later", len(r.await("flaky", maassim.FailedDeployment).Addresses), 1)
	same(t, "booted", exists(r.NodeDir("flaky")), false)
}

func TestManyNodesOfTwoSimulatorsGetDistinctAddresses(t *testing.T) {
	subnet := netip.MustParsePrefix("127.75.0.0/20")
	inv := maassim.Inventory{Spaces: map[string]netip.Prefix{"space": subnet}}
	for i := range 100 {
		inv.Nodes = append(inv.Nodes, maassim.Node{Name: fmt.Sprint("n", i), Cores: 1, Mem: 1024, Spaces: []string{"space"}})
	}
	rigs := []*rig{start(t, maassim.Config{Inventory: inv}), start(t, maassim.Config{Inventory: inv})}
	for _, node := range inv.Nodes {
		for _, r := range rigs {
			r.expect(200, r.op(node.Name, "deploy"), userData("#cloud-config\nruncmd: [':']"))
		}
	}
	addresses := map[netip.Addr]bool{}
	for _, node := range inv.Nodes {
		for _, r := range rigs {
			addr := r.await(node.Name, maassim.Deployed).Addresses[0]
			same(t, "inside the subnet", subnet.Contains(addr), true)
			addresses[addr] = true
		}
	}
	same(t, "distinct addresses", len(addresses), 200)
}

func TestLocalNodesNeedLoopbackSubnets(t *testing.T) {
	_, err := maassim.Start(t.Context(), maassim.Config{Inventory: inventory(t, "recorded"), Dir: t.TempDir()})
	if err == nil || !strings.Contains(err.Error(), "is not inside 127.0.0.0/8") {
		t.Fatalf("got %v; want the subnet refused", err)
	}
}
