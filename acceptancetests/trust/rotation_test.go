package trust

import (
	"archive/tar"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// backedUpCA reads the CA out of an unencrypted backup.
func backedUpCA(t *testing.T, path string) *tls.Certificate {
	t.Helper()
	file := must(os.Open(path))
	defer func() { _ = file.Close() }()
	archive := tar.NewReader(file)
	must(archive.Next())
	var manifest struct {
		Secrets struct {
			Cert string `json:"ca-cert"`
			Key  string `json:"ca-key"`
		} `json:"secrets"`
	}
	if err := json.NewDecoder(archive).Decode(&manifest); err != nil {
		t.Fatal(err)
	}
	return papers{Certificate: manifest.Secrets.Cert, Key: manifest.Secrets.Key}.keyPair()
}

// withOtherKey returns a certificate that says all that these papers' does, of a key that the cluster has never seen.
func (p papers) withOtherKey(ca *tls.Certificate) papers {
	key, template := newNewcomer().key, p.keyPair().Leaf
	template.PublicKey = key.Public()
	der := must(x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey.(*ecdsa.PrivateKey)))
	return papers{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})),
	}
}

// raftPortAdmits reports whether a controller's raft port takes a certificate.
func raftPortAdmits(t *testing.T, controller, shown papers) bool {
	dialer := tls.Dialer{Config: controller.as(shown).tls}
	dialer.Config.NextProtos = []string{"h2"}
	conn := must(dialer.DialContext(harness.Context(t), "tcp", controller.Controller.PeerAddress))
	defer func() { _ = conn.Close() }()
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err == nil
}

// whileWriting runs some steps while one write follows another, and fails the test if any write does.
func whileWriting(t *testing.T, c *harness.Cluster, steps func()) {
	var over atomic.Bool
	var writer sync.WaitGroup
	defer writer.Wait()
	defer over.Store(true)
	writer.Go(func() {
		// The last write begins after the last step.
		for n, last := 1, false; !last; n++ {
			last = over.Load()
			if result := c.Run(t, "controller-config", fmt.Sprintf("ha-replace-after=%dh", n)); result.Code != 0 {
				t.Errorf("a write failed during the rotation:\n%s", result)
			}
		}
	})
	steps()
}

func says(t *testing.T, result harness.Result, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(result.Output(), part) {
			t.Errorf("want %q in:\n%s", part, result)
		}
	}
}

// trustsOnly waits for agents to hold one CA, and a certificate of it.
func trustsOnly(t *testing.T, c *harness.Cluster, ca string, ids ...string) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	for _, id := range ids {
		node := c.Node(t, id)
		harness.Eventually(t, "machine "+id+" to have only the new CA", func() error {
			held := agentPapers(t, node)
			if held.CACert != ca {
				return fmt.Errorf("it trusts %s", held.CACert)
			}
			_, err := held.keyPair().Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
			return err
		})
	}
}

func TestRotatingTheCA(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "rotation")
	c.MustRun(t, "enable-ha")
	c.MustRun(t, "add-machine", "-n", "2", "--wait")
	c.WaitForControllers(t, "0", "1", "2")
	as := func(user, script string) harness.Result {
		return c.Shell(t, "export MUSTER_DATA=$HOME/"+user+"\n"+script)
	}
	c.MustShell(t, `
		muster add-user bob --access admin | MUSTER_DATA=$HOME/bob muster register
		muster add-user carol | MUSTER_DATA=$HOME/carol muster register
		muster add-user dave > dave.token`)
	joinsInTime, _ := addBooting(t, c)
	neverJoins, oldToken := addBooting(t, c)
	c.MustRun(t, "model-config", "--reset", "boot-delay")
	before, during := filepath.Join(c.Home, "before.tar"), filepath.Join(c.Home, "during.tar")
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", before)
	oldCA, down := backedUpCA(t, before), c.Node(t, "4")
	oldAdmin, oldAgent, oldController := adminPapers(t, c), agentPapers(t, down), agentPapers(t, c.Node(t, "1"))
	down.PowerCut(t)
	c.WaitForAgents(t, "down", "4")

	says(t, c.MustRun(t, "rotate-ca", "--status"), "never been replaced")
	says(t, c.MustFail(t, "rotate-ca"), "user bob", "machine 4 of model controller (down)", "stop working", "--no-prompt")
	whileWriting(t, c, func() {
		// The admin whom bootstrap made has to move like any other user.
		says(t, as("bob", "muster rotate-ca --no-prompt --no-wait"), "step 1 of 2")
		c.FinishBoot(t, joinsInTime)
		harness.Eventually(t, "the rotation to wait only for those who are absent", func() error {
			_, awaited, _ := strings.Cut(c.MustRun(t, "rotate-ca", "--status").Stdout, "\n")
			if awaited != "Waiting for machine 4 of model controller (down)\n"+
				"Waiting for machine "+neverJoins+" of model controller (being provisioned)\n"+
				"Waiting for user carol, whose client moves at its next command\n" {
				return fmt.Errorf("it says %s", awaited)
			}
			return nil
		})
	})
	both := adminPapers(t, c)

	t.Run("the old CA's key alone gets nothing", func(t *testing.T) {
		for _, address := range both.Addresses {
			// This also brings each replica up to date, which the raft port does not do.
			there := both
			there.Addresses = []string{address}
			there.as(oldAdmin).call(t, "UserCertificateService/RenewUserCertificate", "{}").want(t, "the admin's own key", succeeded)
		}
		both.as(oldAdmin.withOtherKey(oldCA)).call(t, "UserCertificateService/RenewUserCertificate", "{}").want(t, "another key as the admin", denied)
		both.as(oldAgent.withOtherKey(oldCA)).call(t, "AgentService/Renew", "{}").want(t, "another key as a machine", denied)
		controller := agentPapers(t, c.Node(t, "0"))
		if !raftPortAdmits(t, controller, oldController) || raftPortAdmits(t, controller, oldController.withOtherKey(oldCA)) {
			t.Error("the raft port must admit a controller with its own key, and with no other")
		}
		says(t, as("dave", "muster register < dave.token"), "from before rotate-ca")
		says(t, as("dave", "MUSTER_DATA="+c.Data+" muster reset-user dave --no-prompt | muster register"), `as user "dave"`)
	})

	t.Run("it outlasts the client and the leader", func(t *testing.T) {
		leader := c.Node(t, c.Leader(t))
		leader.PowerCut(t)
		leader.PowerOn(t)
		c.WaitForControllers(t, "0", "1", "2")
		says(t, c.MustFail(t, "rotate-ca", "--timeout", "1s"), "no other was started", "timed out")
		says(t, c.Run(t, "doctor"), "the old CA is still in use", "user carol")
		if adminPapers(t, c).CACert != both.CACert {
			t.Error("the CAs have changed again")
		}
	})
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", during)

	whileWriting(t, c, func() {
		says(t, c.MustRun(t, "rotate-ca", "--force", "--no-prompt"), "the old ones are refused",
			"Left behind: machine 4 of model controller", "readmit-machine -m controller 4", "Left behind: user carol", "reset-user carol")
	})
	c.MustRun(t, "renew-certificate")
	now := adminPapers(t, c)
	if now.CACert+oldAdmin.CACert != both.CACert {
		t.Fatalf("the client trusted\n%s\nand now trusts\n%s", both.CACert, now.CACert)
	}
	trustsOnly(t, c, now.CACert, "0", "1", "2", "3", joinsInTime)

	t.Run("nothing old is accepted", func(t *testing.T) {
		for _, address := range now.Addresses {
			// The first call brings that controller's replica up to date.
			there := now
			there.Addresses = []string{address}
			there.as(now).call(t, "UserService/ListUsers", "{}").want(t, "the new certificate", succeeded)
			there.as(oldAdmin).call(t, "UserService/ListUsers", "{}").want(t, "the admin's old certificate", hungUp)
			there.as(oldAgent).call(t, "AgentService/Renew", "{}").want(t, "a machine's old certificate", hungUp)
			newNewcomer().join(t, there.as(oldToken)).want(t, "an old join token", unauthenticated)
		}
		if raftPortAdmits(t, agentPapers(t, c.Node(t, "0")), oldController) {
			t.Error("the raft port admits a controller's old certificate")
		}
		says(t, c.MustFail(t, "restore-backup", before, "--no-prompt"), "is alive")
	})

	t.Run("those left behind get back in", func(t *testing.T) {
		down.PowerOn(t)
		says(t, c.MustFail(t, "doctor"), "left behind by rotate-ca", "readmit-machine -m controller 4")
		if message := c.WaitForAgents(t, "down", "4").Machines["4"].Agent.Message; !strings.Contains(message, "readmit-machine 4") {
			t.Errorf("status says %q", message)
		}
		says(t, c.Shell(t, "muster readmit-machine 3 | musterd rejoin --data-dir "+down.Dir), "not for this machine")
		c.MustShell(t, "muster readmit-machine 4 | musterd rejoin --data-dir "+down.Dir)
		c.WaitForAgents(t, "started", "4")

		says(t, as("bob", "muster status"), "started")
		says(t, as("carol", "muster status"), "if rotate-ca has replaced the CA")
		says(t, as("carol", "MUSTER_DATA="+c.Data+" muster reset-user carol --no-prompt | muster register --replace; muster status"), "started")
		if status := c.MustRun(t, "rotate-ca", "--status").Stdout; strings.Contains(status, "machine 4") || strings.Contains(status, "carol") {
			t.Errorf("they are still shown as left behind:\n%s", status)
		}
	})

	t.Run("a backup from during it restores with the new CA", func(t *testing.T) {
		c.MustRun(t, "remove-machine", neverJoins, "--force", "--no-prompt", "--wait")
		for _, node := range []harness.Node{c.Node(t, "0"), c.Node(t, "1"), c.Node(t, "2")} {
			node.Scrap(t)
		}
		says(t, c.MustRun(t, "restore-backup", during, "--no-prompt"), "taken during rotate-ca")
		c.WaitForAgents(t, "started", "3", "4")
		says(t, c.MustRun(t, "enable-user", "carol"), "reset-user carol")
		restored := adminPapers(t, c)
		restored.as(oldAdmin).call(t, "UserService/ListUsers", "{}").want(t, "the admin's old certificate", hungUp)
		if restored.CACert != now.CACert {
			t.Errorf("the client trusts %s", restored.CACert)
		}
	})
}
