package remotecmd

import (
	"net"
	"os"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// valueOptions are the letters of ssh's options that take a value.
const valueOptions = "BDEFIJLOPQRSWbceilmopw"

// sshCall is one run of ssh.
type sshCall struct {
	// These are as the operator gave them. pty is nil if ssh is to choose.
	user string
	// machine is "" until the controller has said which the unit is on, if a unit was named.
	machine domain.MachineID
	unit    domain.UnitTarget
	// options each have one word, or two.
	options [][]string
	command []string
	pty     *bool

	defaultUser string
	// address is host:port.
	address string
	// knownHosts is the file of the machine's keys, or "" to accept any.
	knownHosts string
	identities []string
	// proxy is a program, with its arguments, that carries the connection.
	proxy []string
}

// parseSSHArgs reads [user@]target [ssh options] [command], where the target is a machine or a unit.
func parseSSHArgs(args []string) (call sshCall, err error) {
	id := args[0]
	if at := strings.LastIndexByte(id, '@'); at == 0 {
		return call, errors.Errorf("%q has no user before the @", id)
	} else if at > 0 {
		call.user, id = id[:at], id[at+1:]
	}
	if domain.MeansUnit(id) {
		if call.unit, err = domain.ParseUnitTarget(id); err != nil {
			return call, errors.Errorf("%q is not a machine id or a unit, such as 3, web/0 or web/leader", id)
		}
	} else if call.machine, err = domain.ParseMachineID(id); err != nil {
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
	set("HostKeyAlias="+hostAlias(c.machine), "GlobalKnownHostsFile="+os.DevNull, "CheckHostIP=no", "UpdateHostKeys=no")
	if c.knownHosts != "" {
		set("StrictHostKeyChecking=yes", "UserKnownHostsFile="+configPath(c.knownHosts))
	} else {
		set("StrictHostKeyChecking=no", "UserKnownHostsFile="+os.DevNull)
	}
	if c.proxy != nil {
		set("ProxyCommand=" + strings.ReplaceAll(shellLine(c.proxy...), "%", "%%"))
	}
	if c.user != "" {
		args = append(args, "-l", c.user)
	}
	if c.pty != nil {
		args = append(args, map[bool]string{true: "-tt", false: "-T"}[*c.pty])
	}
	args = append(args, slices.Concat(c.options...)...)
	for _, path := range c.identities {
		set("IdentityFile=" + configPath(path))
	}
	host, port, _ := net.SplitHostPort(c.address)
	return slices.Concat(args, []string{"-l", c.defaultUser, "-p", port, "--", host}, c.command)
}

// configPath writes a path as ssh_config does.
func configPath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(path) + `"`
}
