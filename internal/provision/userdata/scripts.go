// Package userdata gets the agent onto a real machine: it writes the
// cloud-init document for a first boot, and the scripts that install the agent
// as a systemd service.
//
// The scripts need only POSIX sh, curl, coreutils and systemctl. They spell
// out /var/lib/muster, /var/lib/juju and /etc/ wherever they use them, so that
// replacing those prefixes moves everything that they touch.
package userdata

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/plugins"
)

const (
	// User is the account on every machine that may use sudo without a password.
	User = "ubuntu"
	// ReadyPath appears on a machine that has no Download, once its first boot
	// has come to the point where the agent may be installed.
	ReadyPath = plugins.AgentDir + "/first-boot.ready"

	agentPath       = plugins.AgentDir + "/" + plugins.AgentBinary
	environmentPath = plugins.AgentDir + "/musterd.env"
	storagePath     = plugins.AgentDir + "/storage"
	jujuDir         = "/var/lib/juju"
	unitName        = "musterd.service"
	unitPath        = "/etc/systemd/system/" + unitName
	needrestartPath = "/etc/needrestart/conf.d/muster.conf"
)

// needrestart runs after apt, and restarts each service that has a process on
// a replaced library. The shell of an "exec -- apt upgrade" is such a process
// of the agent's service, and would be killed with it.
const (
	shieldFromNeedrestart = `mkdir -p /etc/needrestart/conf.d
cat > ` + needrestartPath + ` <<'CONF'
# Restarting the muster agent would kill the commands that it is running.
$nrconf{override_rc}{qr(^musterd\.service$)} = 0;
CONF`
	// The folders are empty only on a host without needrestart.
	forgetNeedrestart = `rm -f ` + needrestartPath + `; rmdir /etc/needrestart/conf.d /etc/needrestart/ 2> /dev/null || true`
)

// removeAgentDir leaves only the units' storage, which is deleted on an operator's word
// alone. It is one line with no single quote, so that sed can put it in an older script.
const removeAgentDir = forgetJujuPaths + `for file in ` + plugins.AgentDir + `/* ` + plugins.AgentDir + `/.[!.]*; do [ "$file" = ` + storagePath + ` ] || rm -rf --one-file-system "$file"; done; ` +
	`rmdir ` + storagePath + ` ` + plugins.AgentDir + ` 2> /dev/null || true`

// forgetJujuPaths removes the links that the agent made among Juju's paths, and the folders that this empties.
const forgetJujuPaths = `for file in ` + jujuDir + `/tools/* ` + jujuDir + `/agents/*; do case $(readlink "$file") in ` + plugins.AgentDir + `/*) ` +
	`rm -f "$file"; rmdir "$(dirname "$file")" ` + jujuDir + ` 2> /dev/null || true;; esac; done; ` +
	`for file in /usr/bin/juju-exec /usr/bin/juju-run; do case $(readlink "$file") in ` + plugins.AgentDir + `/*) rm -f "$file";; esac; done; `

// A workload that a hook starts is in the service's control group. These settings keep it running
// when the agent stops, and keep the agent running when the kernel kills the workload for memory.
const killMode, oomPolicy = "KillMode=process", "OOMPolicy=continue"

const installScript = `#!/bin/sh
# Makes the muster agent a running service. It is safe to run again.
set -eu
umask 077
chmod 700 ` + plugins.AgentDir + ` ` + agentPath + `
%s
umask 022
` + shieldFromNeedrestart + `
mkdir -p /etc/systemd/system
cat > ` + unitPath + `.new <<'UNIT'
[Unit]
Description=muster machine agent
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Type=exec
` + killMode + `
` + oomPolicy + `
ExecStart=` + agentPath + ` --data-dir ` + plugins.AgentDir + ` --etc-dir /etc/
# The agent exits 0 once its machine has been removed.
Restart=on-failure
RestartSec=2
LimitNOFILE=1048576
%s
[Install]
WantedBy=multi-user.target
UNIT
mv -f ` + unitPath + `.new ` + unitPath + `
systemctl daemon-reload
systemctl enable ` + unitName + `
systemctl start ` + unitName + `
`

const uninstallScript = `#!/bin/sh
# Removes the muster agent and all its data but units' storage. It is safe to run again.
set -eu
if [ -e ` + unitPath + ` ]; then
	systemctl stop ` + unitName + `
	systemctl disable ` + unitName + `
	rm -f ` + unitPath + `
	systemctl daemon-reload
fi
%s` + forgetNeedrestart + `
` + removeAgentDir + `
`

// Scripts returns plugins.InstallScript and plugins.UninstallScript. The agent
// gets the juju- proxies, or if there are none the machine's.
func Scripts(model config.ModelSettings) []plugins.File { return scripts(model, "", "") }

// scripts adds lines to the service's section of the unit, and to what an
// uninstall does once the agent has stopped.
func scripts(model config.ModelSettings, service, tidy string) []plugins.File {
	// A proxy's password stays out of the unit, which anyone may read.
	writeEnvironment := "rm -f " + environmentPath
	if proxy := model.AgentProxy(); proxy.IsSet() {
		writeEnvironment = "printf %s " + Quote(environmentFile(proxy)) + " > " + environmentPath
		service += "EnvironmentFile=-" + environmentPath + "\n"
	}
	return []plugins.File{
		{Name: plugins.InstallScript, Mode: 0o700, Content: fmt.Appendf(nil, installScript, writeEnvironment, service)},
		{Name: plugins.UninstallScript, Mode: 0o700, Content: fmt.Appendf(nil, uninstallScript, tidy)},
	}
}

// Quote returns text as one word of shell.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

var fileName = regexp.MustCompile(`^\w[\w.+-]*(/\w[\w.+-]*)*$`)

// Destination returns a file's path on a machine, which needs no quoting in
// shell, and its mode there in octal, which lets in only its owner.
func Destination(file plugins.File) (path, mode string, err error) {
	if !fileName.MatchString(file.Name) {
		return "", "", errors.Errorf("%q is not a plain path inside the agent's folder", file.Name)
	}
	return plugins.AgentDir + "/" + file.Name, fmt.Sprintf("%04o", uint32(file.Mode&0o100|0o600)), nil
}
