package userdata

import (
	"fmt"
	"path"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/plugins"
)

const (
	leaveName = "leave.sh"
	// claimPath holds the claim that the files are for, once all are in place.
	claimPath = plugins.AgentDir + "/adoption"
	// removedPath is what the agent leaves when it is told of its machine's removal.
	removedPath = plugins.AgentDir + "/removed"
	// downloadRounds is how often each controller is tried while an operator waits.
	downloadRounds = 3
)

// forgetKeys takes out the SSH keys that muster put in, unless that would leave
// a server that lives on with no way in.
const forgetKeys = `keys=$(sed -n 's/^` + User + `:.*:\([^:]*\):[^:]*$/\1/p' /etc/passwd || true)/.ssh/authorized_keys
if [ ! -L "$keys" ] && grep -qs ' muster:managed$' "$keys" && grep -v ' muster:managed$' "$keys" | grep -q '^ *[^ #]'; then
	sed -i '/ muster:managed$/d' "$keys" || true
fi
`

// leaveScript runs inside the service's own stop job, so it cannot use the
// uninstall script, which waits for that job.
const leaveScript = `#!/bin/sh
# Runs whenever the agent stops. Uninstalls it if its machine has been removed.
set -eu
[ -e ` + removedPath + ` ] || exit 0
` + forgetKeys + `rm -f /etc/systemd/system/multi-user.target.wants/` + unitName + ` ` + unitPath + `
` + forgetNeedrestart + `
` + removeAgentDir + `
systemctl daemon-reload
`

// adoptionScript is one function, so that none of it runs unless all has arrived.
const adoptionScript = `set -eu
trap '' HUP PIPE
adopt() {
	umask 077
	exec 9<"$(dirname ` + plugins.AgentDir + `)"
	flock -w 300 9 || { echo "another adoption is still running there" >&2 && exit 1; }
	if [ ! -e ` + claimPath + ` ] || [ "$(cat ` + claimPath + `)" != %[1]s ]; then
		uninstall
		mkdir -p ` + plugins.AgentDir + `
%[2]s
		sh ` + plugins.AgentDir + "/" + downloadName + ` %[3]d || { uninstall && exit 1; }
		echo %[1]s >` + claimPath + `
	fi
	sh ` + plugins.AgentDir + "/" + plugins.InstallScript + `
}
uninstall() {
	[ ! -e ` + plugins.AgentDir + "/" + plugins.UninstallScript + ` ] || sh ` + plugins.AgentDir + "/" + plugins.UninstallScript + `
	` + removeAgentDir + `
}
adopt </dev/null
`

// AdoptionScript returns a script, for root's sh to read from its input, that
// puts the agent on a running machine in place of any other. It touches only
// the agent's folder and service, and leaves neither if the download fails. It
// is safe to run again. The agent uninstalls itself when its machine is removed.
func AdoptionScript(params Params, claim plugins.Claim) (string, error) {
	if params.Download == nil {
		return "", errors.New("an adopted machine must download its agent")
	}
	params.Files = append(scripts(params.Model, "ExecStopPost=/bin/sh "+plugins.AgentDir+"/"+leaveName+"\n", forgetKeys), params.Files...)
	params.Files = append(params.Files, plugins.File{Name: leaveName, Mode: 0o700, Content: []byte(leaveScript)})
	files, err := agentFiles(params)
	if err != nil {
		return "", err
	}
	var writes []string
	for _, file := range files {
		// printf is built in, so no process has the token among its arguments.
		writes = append(writes, fmt.Sprintf("mkdir -p %s\nprintf %%s %s >%s\nchmod %s %[3]s", path.Dir(file.path), Quote(file.content), file.path, file.mode))
	}
	return fmt.Sprintf(adoptionScript, Quote(string(claim)), strings.Join(writes, "\n"), downloadRounds), nil
}
