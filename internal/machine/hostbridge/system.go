package hostbridge

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	stderrors "errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/machine/netplan"
	"github.com/muster-ha/muster/internal/machine/rootshell"
)

// GuardCommand is the command of musterd that runs the guard.
const GuardCommand = "guard-bridge"

const (
	toolTimeout   = 2 * time.Minute
	answerTimeout = 5 * time.Second
)

// System is the host's network and services.
type System interface {
	Links() ([]netplan.Link, error)
	// Files returns those that netplan reads.
	Files() (netplan.Files, error)
	// Check has netplan judge a whole set of files, and changes nothing.
	Check(ctx context.Context, files netplan.Files) error
	// Apply brings the network into line with netplan's files.
	Apply(ctx context.Context) error
	// DeleteLink succeeds if there is no such link.
	DeleteLink(ctx context.Context, name string) error
	// Answering returns the addresses at which a new connection reaches a controller.
	Answering(ctx context.Context, controllers Controllers) []string
	// InstallGuard has the guard run at each boot while a change is under way.
	InstallGuard(ctx context.Context) error
	// StartGuard starts the guard unless it is running.
	StartGuard(ctx context.Context) error
}

// Linux is the System of a host with systemd and netplan.
type Linux struct {
	// DataDir is the agent's, and Agent the path of its binary.
	DataDir, Agent string
}

// Links implements System.
func (Linux) Links() ([]netplan.Link, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var links []netplan.Link
	for _, each := range interfaces {
		addresses, err := each.Addrs()
		if err != nil {
			return nil, err
		}
		_, err = os.Stat(filepath.Join("/sys/class/net", each.Name, "bridge"))
		link := netplan.Link{Name: each.Name, MAC: each.HardwareAddr.String(), IsBridge: err == nil}
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				link.Addresses = append(link.Addresses, prefix.Addr())
			}
		}
		links = append(links, link)
	}
	return links, nil
}

// Files implements System. A file hides one of the same name in an earlier folder.
func (Linux) Files() (netplan.Files, error) {
	paths := map[string]string{}
	for _, dir := range []string{"/lib/netplan", netplan.Dir, "/run/netplan"} {
		// The pattern is well formed, and like netplan's it leaves out hidden files.
		found, _ := filepath.Glob(filepath.Join(dir, "[^.]*.yaml"))
		for _, path := range found {
			paths[filepath.Base(path)] = path
		}
	}
	files := netplan.Files{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files[path] = string(content)
	}
	return files, nil
}

// Check implements System.
func (l Linux) Check(ctx context.Context, files netplan.Files) error {
	root := DirIn(l.DataDir).path("draft")
	if err := os.RemoveAll(root); err != nil {
		return err
	}
	for path, content := range files {
		if err := write(filepath.Join(root, path), content); err != nil {
			return err
		}
	}
	return stderrors.Join(rootshell.Run(ctx, toolTimeout, `exec netplan generate --root-dir "$1"`, root), os.RemoveAll(root))
}

// Apply implements System.
func (Linux) Apply(ctx context.Context) error {
	return rootshell.Run(ctx, toolTimeout, "exec netplan apply")
}

// DeleteLink implements System.
func (Linux) DeleteLink(ctx context.Context, name string) error {
	return rootshell.Run(ctx, toolTimeout, `[ ! -e "/sys/class/net/$1" ] || exec ip link delete dev "$1"`, name)
}

// Answering implements System. A handshake is answer enough: a controller that
// is busy, or has no quorum, has still been reached.
func (Linux) Answering(ctx context.Context, controllers Controllers) []string {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(controllers.CACert))
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: api.ServerName, MinVersion: tls.VersionTLS13}}
	answered := make([]string, len(controllers.Addresses))
	var dials sync.WaitGroup
	for i, address := range controllers.Addresses {
		dials.Go(func() {
			if conn, err := dialer.DialContext(ctx, "tcp", address); err == nil {
				answered[i] = address
				_ = conn.Close()
			}
		})
	}
	dials.Wait()
	return slices.DeleteFunc(answered, func(address string) bool { return address == "" })
}

const guardUnitName = "muster-bridge.service"

// installGuardScript's unit does not wait for the network, which may be what is broken.
const installGuardScript = `set -eu
cd /etc/systemd/system
cat > ` + guardUnitName + ` <<'UNIT'
[Unit]
Description=muster's guard over a new network bridge
ConditionPathExists=%s
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=%s ` + GuardCommand + ` --data-dir %s
Restart=on-failure
RestartSec=5

[Install]
WantedBy=multi-user.target
UNIT
systemctl enable ` + guardUnitName + `
sync ` + guardUnitName + ` multi-user.target.wants .`

// InstallGuard implements System.
func (l Linux) InstallGuard(ctx context.Context) error {
	return rootshell.Run(ctx, toolTimeout, fmt.Sprintf(installGuardScript, DirIn(l.DataDir).pending(), l.Agent, l.DataDir))
}

// StartGuard implements System.
func (Linux) StartGuard(ctx context.Context) error {
	return rootshell.Run(ctx, toolTimeout, "exec systemctl start "+guardUnitName)
}
