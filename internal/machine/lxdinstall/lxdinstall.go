// Package lxdinstall installs LXD on the agent's own host, from the snap store
// or the system's package archive.
package lxdinstall

import (
	"context"
	stderrors "errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/machine/rootshell"
	"github.com/muster-ha/muster/internal/provision/userdata"
)

// timeout is a little more than runScript allows.
const timeout = 31 * time.Minute

// lxdPaths show that a host has LXD, or Incus in its place. /usr/sbin/lxd is not
// among them: on Ubuntu that is lxd-installer's stub.
var lxdPaths = []string{
	"/snap/bin/lxd", "/usr/bin/lxd", "/usr/libexec/incus/incusd",
	"/var/snap/lxd/common/lxd/unix.socket", "/var/lib/lxd/unix.socket", "/var/lib/incus/unix.socket", "/run/incus/unix.socket",
}

// Installed reports whether the host has LXD, running or not, or the agent has been told where to find it.
func Installed() bool {
	return os.Getenv("LXD_DIR") != "" || os.Getenv("INCUS_DIR") != "" || slices.ContainsFunc(lxdPaths, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

// Options are what a model says about an install.
type Options struct {
	Channel   string
	SnapProxy config.Proxy
	// OverrideSnapProxy puts SnapProxy above one that "snap set" has given snapd.
	OverrideSnapProxy bool
	// KeepSnapProxy leaves snapd with SnapProxy once the install is over.
	KeepSnapProxy bool
	AptConf       string
}

// OptionsOf returns a model's options. On a node that muster deployed, the model's
// proxy overrides snapd's own, which came from the cloud. On any other, snapd's own is the
// operator's, and the model's is set only for the install, since the host outlasts the model.
func OptionsOf(model config.ModelSettings, deployed bool) Options {
	return Options{
		Channel: model.LXDSnapChannel, AptConf: userdata.AptConf(model),
		SnapProxy: model.SnapProxy.Or(model.AgentProxy()), OverrideSnapProxy: deployed && model.SnapProxy.IsSet(), KeepSnapProxy: deployed,
	}
}

// system is what decides where LXD can come from.
type system struct{ ubuntu, hasSnap, hasApt bool }

func thisSystem() system {
	release, _ := os.ReadFile("/etc/os-release")
	_, noSnap := exec.LookPath("snap")
	_, noApt := exec.LookPath("apt-get")
	return system{ubuntu: slices.Contains(strings.Fields(string(release)), "ID=ubuntu"), hasSnap: noSnap == nil, hasApt: noApt == nil}
}

// source is one way to get LXD.
type source struct {
	name string
	// packages are installed from the archive, and then the snap, if that is wanted.
	packages string
	snap     bool
}

// sourcesFor returns those to try, in order.
func sourcesFor(s system) []source {
	var sources []source
	if s.hasSnap {
		sources = append(sources, source{name: "the snap store", snap: true})
	}
	switch {
	case !s.hasApt:
	case !s.ubuntu:
		sources = append(sources, source{name: "the package archive", packages: "lxd dnsmasq-base nftables"})
	case !s.hasSnap:
		// Ubuntu's own packages of LXD only lead to the snap.
		sources = append(sources, source{name: "the snap store, with snapd from the package archive", packages: "snapd", snap: true})
	}
	return sources
}

// aptScript ends the output of a failed install with the update's error, if it had one.
// That says more than "package not found".
const aptScript = `export DEBIAN_FRONTEND=noninteractive
apt-get -q -c apt.conf update > update.log 2>&1 || true
apt-get -qq -c apt.conf -o DPkg::Lock::Timeout=600 -y --no-install-recommends install %s || {
	grep -m 1 'Failed to fetch' update.log
	exit 1
}
`

const snapScript = `snap wait system seed.loaded
snap install lxd --channel=%s
`

func (s source) script(options Options) string {
	script := "set -e\nexec > log 2>&1\n"
	if s.snap && !options.KeepSnapProxy {
		// The script does this itself, since it may outlive the agent.
		withdraw := "(" + userdata.SnapProxyScript(config.Proxy{}, false) + ") > /dev/null 2>&1"
		script += "trap " + userdata.Quote(withdraw) + " EXIT\n"
	}
	if s.packages != "" {
		script += fmt.Sprintf(aptScript, s.packages)
	}
	if s.snap {
		script += fmt.Sprintf(snapScript, userdata.Quote(options.Channel))
	}
	return script
}

// runScript gives the install a service of its own: a dpkg that was killed with
// the agent would leave the host's packages broken.
const runScript = `cd "$1" && : > log &&
systemd-run --quiet --collect --unit muster-install-lxd --service-type oneshot \
	--property TimeoutStartSec=30min --property "WorkingDirectory=$1" /bin/sh install.sh 2> start.log && exit
[ -s log ] && cat log || cat start.log
exit 1`

// Install tries each source until one gives LXD, and otherwise says what went
// wrong with each. It keeps its scripts and the last one's output in dir.
func Install(ctx context.Context, dir string, options Options) error {
	sources := sourcesFor(thisSystem())
	if len(sources) == 0 {
		return errors.New("it has neither snap nor apt-get")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := rootshell.Run(ctx, timeout, awaitEarlierScript); err != nil || Installed() {
		return err
	}
	var failures []string
	for _, source := range sources {
		err := source.install(ctx, dir, options)
		if err == nil {
			return nil
		}
		failures = append(failures, fmt.Sprintf("from %s: %v", source.name, err))
	}
	return errors.New(strings.Join(failures, "; "))
}

// awaitEarlierScript waits for an install that the agent began before it restarted.
const awaitEarlierScript = `while [ "$(systemctl is-active muster-install-lxd)" = activating ]; do sleep 1; done`

func (s source) install(ctx context.Context, dir string, options Options) error {
	err := stderrors.Join(
		os.WriteFile(filepath.Join(dir, "apt.conf"), []byte(options.AptConf), 0o600),
		os.WriteFile(filepath.Join(dir, "install.sh"), []byte(s.script(options)), 0o600))
	if err == nil && s.snap {
		err = rootshell.Run(ctx, timeout, userdata.SnapProxyScript(options.SnapProxy, options.OverrideSnapProxy))
	}
	if err != nil {
		return err
	}
	if err := rootshell.Run(ctx, timeout, runScript, dir); err != nil || Installed() {
		return err
	}
	return errors.New("the install succeeded, but left no LXD")
}
