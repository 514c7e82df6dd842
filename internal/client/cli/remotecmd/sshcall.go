package remotecmd

import (
	"net"
	"os"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// valueOptions are the letters of ssh's options that take a value.
const valueOptions = "BDEFIJLOPQRSWbceilmopw"

// sshCall is one run of ssh.
type sshCall struct {
	// These are as the operator gave them. pty is nil if ssh is to choose.
	user string
	// target is a selector or a unit.
	target string
	// options each have one word, or two.
	options [][]string
	command []string
	pty     *bool

	machine     domain.MachineID
	defaultUser string
	// address is host:port.
	address string
	// knownHosts is the file of the machine's keys, or "" to accept any.
	knownHosts string
	identities []string
	// proxy is a program, with its arguments, that carries the connection.
	proxy []string
}

// parseLogin reads [user@]target, where the target is a selector or a unit.
func parseLogin(text string) (user, target string, _ error) {
	target = text
	if at := strings.LastIndexByte(text, '@'); at == 0 {
		return "", "", errors.Errorf("%q has no user before the @", text)
	} else if at > 0 {
		user, target = text[:at], text[at+1:]
	}
	if !command.NamesUnit(target) {
		return user, target, command.Selectors(nil, []string{target})
	}
	if _, err := domain.ParseUnitTarget(target); err != nil {
		return "", "", errors.Errorf("%q is not a machine id or a unit, such as 3, web/0 or web/leader", target)
	}
	return user, target, nil
}

// parseSSHArgs reads [user@]target [ssh options] [command].
func parseSSHArgs(args []string) (call sshCall, err error) {
	if call.user, call.target, err = parseLogin(args[0]); err != nil {
		return call, err
	}
	rest := args[1:]
	for len(rest) > 0 && len(rest[0]) > 1 && rest[0][0] == '-' {
		option, words := rest[0], 1
		switch {
		case option == "--":
			call.command = rest[1:]
			return call, nil
		case option[1] == '-':
			return call, errors.Errorf("%s is not one of ssh's options; muster's flags go before the machine", option)
		case strings.IndexAny(option, valueOptions) == len(option)-1:
			if words++; len(rest) < words {
				return call, errors.Errorf("ssh's option %s needs a value", option)
			}
		}
		call.options, rest = append(call.options, rest[:words]), rest[words:]
	}
	call.command = rest
	return call, nil
}

// hasOption reports whether the operator gave one of ssh's options.
func (c sshCall) hasOption(name string) bool {
	return slices.ContainsFunc(c.options, func(option []string) bool { return strings.HasPrefix(option[0], name) })
}

// throughHost returns the arguments of a "muster ssh" that leads to a container
// by way of its host. It gets those of the operator's options that say how to log in.
func (c sshCall) throughHost(flags ...string) []string {
	args := slices.Concat([]string{"ssh"}, flags, []string{string(c.machine.Host())})
	for _, option := range c.options {
		if strings.Contains("Fio", option[0][1:2]) {
			args = append(args, option...)
		}
	}
	return append(args, "-W", c.address)
}

// hostAlias names a machine in known_hosts, whichever address leads to it.
func hostAlias(machine domain.MachineID) string {
	return "machine-" + strings.ReplaceAll(string(machine), "/", "-")
}

// args returns ssh's arguments. It keeps the first value of each setting, so the
// operator's options come after those that they must not weaken by accident,
// and before those that are only defaults.
func (c sshCall) args() []string {
	var args []string
	set := func(settings ...string) {
		for _, setting := range settings {
			args = append(args, "-o", setting)
		}
	}
	set("HostKeyAlias=" + hostAlias(c.machine))
	set(hostKeySettings(c.knownHosts)...)
	set(c.proxySettings()...)
	if c.user != "" {
		args = append(args, "-l", c.user)
	}
	if c.pty != nil {
		args = append(args, map[bool]string{true: "-tt", false: "-T"}[*c.pty])
	}
	args = append(args, slices.Concat(c.options...)...)
	set(c.identitySettings()...)
	host, port, _ := net.SplitHostPort(c.address)
	return slices.Concat(args, []string{"-l", c.defaultUser, "-p", port, "--", host}, c.command)
}

// hostKeySettings accept only the keys in some files or, if those are "", any key.
func hostKeySettings(knownHosts ...string) []string {
	settings := []string{"GlobalKnownHostsFile=" + os.DevNull, "CheckHostIP=no", "UpdateHostKeys=no"}
	if knownHosts[0] == "" {
		return append(settings, "StrictHostKeyChecking=no", "UserKnownHostsFile="+os.DevNull)
	}
	return append(settings, "StrictHostKeyChecking=yes", "UserKnownHostsFile="+strings.Join(lists.Map(knownHosts, configPath), " "))
}

func (c sshCall) proxySettings() []string {
	if c.proxy == nil {
		return nil
	}
	return []string{"ProxyCommand=" + strings.ReplaceAll(shellLine(c.proxy...), "%", "%%")}
}

func (c sshCall) identitySettings() []string {
	return lists.Map(c.identities, func(path string) string { return "IdentityFile=" + configPath(path) })
}

// configPath writes a path as ssh_config does.
func configPath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(path) + `"`
}
