package sshboot_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/provision/sshboot"
	"github.com/muster-ha/muster/plugins"
)

const credential = "the cloud's key"

func files(more ...plugins.File) []plugins.File {
	return append([]plugins.File{
		{Name: "secrets/cloud", Mode: 0o644, Content: []byte(credential)},
		{Name: plugins.InstallScript, Mode: 0o700, Content: []byte("[ ! -e fail ] || { cat fail >&2; exit 1; }\necho installed >> log")},
	}, more...)
}

func (m *machine) mustFail(files []plugins.File, kind plugins.Kind, want string) {
	m.t.Helper()
	key, err := sshboot.Install(m.t.Context(), m.target, files)
	if key != nil || plugins.KindOf(err) != kind || !strings.Contains(err.Error(), want) {
		m.t.Errorf("got %v (%s), want %q (%s)", err, plugins.KindOf(err), want, kind)
	}
}

func (m *machine) mustInstall(files []plugins.File) {
	m.t.Helper()
	key, err := sshboot.Install(m.t.Context(), m.target, files)
	check(m.t, err)
	if !bytes.Equal(key.Marshal(), m.hostKey.PublicKey().Marshal()) {
		m.t.Error("the key returned is not the machine's")
	}
}

func TestInstallWaitsForTheBootThenUploadsAndRuns(t *testing.T) {
	m := newMachine(t)
	agent := strings.Repeat("\x00\xff'$\n", 100_000)
	m.write("/source", agent)
	all := files(plugins.File{Name: plugins.AgentBinary, Mode: 0o755, Source: m.root + "/source"})
	m.target.Port = 22
	m.mustFail(all, plugins.Transient, "no address yet")
	m.serve()
	m.mustFail(all, plugins.Transient, "cloud-init has not finished")
	if m.received(credential) {
		t.Error("files were sent before the proof")
	}

	m.finishBoot()
	m.mustInstall(all)

	if m.read("/var/lib/muster/musterd") != agent || m.read("/var/lib/muster/secrets/cloud") != credential || m.read("/log") != "installed\n" {
		t.Error("the files are not in place, or the script did not run once")
	}
	for name, want := range map[string]os.FileMode{"musterd": 0o700, "secrets": 0o700, "secrets/cloud": 0o600} {
		info, err := os.Stat(m.root + "/var/lib/muster/" + name)
		check(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", name, got, want)
		}
	}
	if m.received(string(m.target.Secret)) {
		t.Error("the client sent the secret")
	}
}

func TestRepeatingKeepsWhatTheAgentChanged(t *testing.T) {
	m := newMachine(t)
	m.finishBoot()
	m.serve()
	m.write("/fail", "noise\nsystemd is \x1b[31mbusy\n")
	m.mustFail(files(), plugins.Transient, `running install.sh: systemd is \x1b[31mbusy`)
	check(t, os.Remove(m.root+"/fail"))
	m.write("/var/lib/muster/secrets/cloud", "rotated")

	m.mustInstall(files())
	if m.read("/var/lib/muster/secrets/cloud") != "rotated" || m.read("/log") != "installed\n" {
		t.Error("the repeat uploaded again, or did not run the script")
	}
	m.mustInstall(files(plugins.File{Name: "new", Content: []byte("new")}))
	if m.read("/var/lib/muster/new") != "new" {
		t.Error("different files were not uploaded")
	}
}

func TestAnImpostorIsSentNothing(t *testing.T) {
	for name, pose := range map[string]func(*machine){
		"with another secret": func(m *machine) {
			m.write("/var/lib/muster/first-boot.secret", string(sshboot.NewSecret()))
			m.serve()
		},
		"passing on the real machine's proof": func(m *machine) { m.listen("127.0.0.1:0", m.sshd(newSigner(m.t))) },
		"giving no proof": func(m *machine) {
			m.write("/bin/sudo", "#!/bin/sh\n")
			m.serve()
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.finishBoot()
			pose(m)
			m.mustFail(files(), plugins.Invalid, "wrong proof for host key SHA256:")
			if m.received(credential) || m.received(string(m.target.Secret)) || m.received(plugins.InstallScript) {
				t.Error("the impostor received something")
			}
		})
	}
}

func TestAStrangerOnOneAddressDoesNotHideTheMachine(t *testing.T) {
	m := newMachine(t)
	m.finishBoot()
	m.serve()
	m.listen(fmt.Sprintf("127.22.0.2:%d", m.target.Port), m.sshd(newSigner(t)))
	slices.Reverse(m.target.Addresses)
	m.mustInstall(files())
}

func TestARefusedLoginIsTransient(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.target.Signer = newSigner(t)
	m.mustFail(files(), plugins.Transient, "cannot log in as ubuntu yet")
}

func TestADamagedUploadPutsNothingInPlace(t *testing.T) {
	m := newMachine(t)
	m.finishBoot()
	m.write("/bin/sudo", "#!/bin/sh\nshift\ntr z Z | \"$@\"\n")
	m.serve()
	m.mustFail(files(plugins.File{Name: "last", Content: []byte("z")}), plugins.Transient, "uploading last: it arrived with the wrong checksum")
	if m.read("/var/lib/muster/secrets/cloud") != "" || m.read("/log") != "" {
		t.Error("part of a damaged upload was used")
	}
}

func TestCancellingEndsTheWaitForASilentHost(t *testing.T) {
	m := newMachine(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m.listen("127.0.0.1:0", func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
		_, _ = io.Copy(io.Discard, conn)
	})
	if _, err := sshboot.Install(ctx, m.target, files()); !errors.Is(err, context.Canceled) || plugins.KindOf(err) != plugins.Transient {
		t.Errorf("got %v", err)
	}
}

func TestBadRequestsAreInvalid(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.mustFail(files(plugins.File{Name: "../x"}), plugins.Invalid, "inside the agent's folder")
	m.mustFail(files(files()...), plugins.Invalid, "given twice")
	m.mustFail(files(plugins.File{Name: "x", Source: m.root + "/absent"}), plugins.Invalid, "no such file")
	m.target.Secret = ""
	m.mustFail(files(), plugins.Invalid, "a secret")
	if m.received("sudo") {
		t.Error("a bad request reached the machine")
	}
}
