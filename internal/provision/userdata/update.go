package userdata

import "github.com/muster-ha/muster/plugins"

// UpdateScript, run by root's sh, brings a service that release 0.1.0 installed
// up to what Scripts install now. It restarts no agent, and keeps whatever an
// operator has added to the unit. It knows such a unit by its lack of a Type,
// and adds that last, so that a run that is cut short is made again.
const UpdateScript = `set -eu
umask 022
[ -e ` + unitPath + ` ] && ! grep -q '^Type=' ` + unitPath + ` || exit 0
for script in ` + plugins.AgentDir + "/" + plugins.UninstallScript + " " + plugins.AgentDir + "/" + leaveName + `; do
	if [ -e "$script" ] && ! grep -qF ` + needrestartPath + ` "$script"; then
		sed -i '\|^rm -rf ` + plugins.AgentDir + `$|i ` + forgetNeedrestart + `' "$script"
	fi
	[ ! -e "$script" ] || sed -i '\|^rm -rf ` + plugins.AgentDir + `$|c ` + removeAgentDir + `' "$script"
done
` + shieldFromNeedrestart + `
for scheme in http https; do
	if grep -qs "^${scheme}_proxy=" ` + snapProxyPath + `; then
		snap unset system "proxy.$scheme" || true
	fi
done
sed -i '/^\[Service\]$/a Type=exec\n` + killMode + `\n` + oomPolicy + `' ` + unitPath + `
systemctl daemon-reload
`
