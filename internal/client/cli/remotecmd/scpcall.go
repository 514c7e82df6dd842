package remotecmd

import (
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// scpValueOptions are the letters of scp's options that take a value.
const scpValueOptions = "DFJPSXcilo"

// scpCall is one run of scp.
type scpCall struct {
	// options each have one letter, and its value if it takes one.
	options [][]string
	// paths are the sources, and then the destination.
	paths []scpPath
	// logins say how to reach each target.
	logins map[string]*sshCall
}

// scpPath is [[user@]target:]path.
type scpPath struct{ user, target, path string }

// parseSCPArgs reads scp's options and paths, in any order.
func parseSCPArgs(args []string) (scpCall, error) {
	call := scpCall{logins: map[string]*sshCall{}}
	for optionsEnded := false; len(args) > 0; {
		var err error
		word := args[0]
		switch args = args[1:]; {
		case optionsEnded || len(word) < 2 || word[0] != '-':
			var path scpPath
			path, err = parseSCPPath(word)
			call.paths = append(call.paths, path)
		case word == "--":
			optionsEnded = true
		case word[1] == '-':
			err = errors.Errorf("%s is not one of scp's options; muster's flags go before the --", word)
		default:
			args, err = call.addOptions(word[1:], args)
		}
		if err != nil {
			return call, err
		}
	}
	switch {
	case len(call.paths) < 2:
		return call, errors.New("give a source and a destination, as in: muster scp notes.txt 3:/tmp/")
	case !slices.ContainsFunc(call.paths, func(p scpPath) bool { return p.target != "" }):
		last := call.paths[len(call.paths)-1].path
		return call, errors.Errorf("no path is on a machine; if %q is a machine or a unit, put a colon after it", last)
	}
	return call, nil
}

// addOptions reads a cluster such as "rCi", and returns the arguments that it has not taken.
func (c *scpCall) addOptions(letters string, rest []string) ([]string, error) {
	for i, letter := range letters {
		name := "-" + string(letter)
		switch {
		case letter == 'R':
			return nil, errors.New("scp's option -R needs the machines to trust each other; without it the copy passes through this client")
		case !strings.ContainsRune(scpValueOptions, letter):
			c.options = append(c.options, []string{name})
		case i+1 < len(letters):
			c.options = append(c.options, []string{name, letters[i+1:]})
			return rest, nil
		case len(rest) == 0:
			return nil, errors.Errorf("scp's option %s needs a value", name)
		default:
			c.options = append(c.options, []string{name, rest[0]})
			return rest[1:], nil
		}
	}
	return rest, nil
}

// parseSCPPath follows scp, for which a slash before the first colon makes a path local,
// unless what is before the colon is a container or a unit.
func parseSCPPath(word string) (scpPath, error) {
	login, path, hasColon := strings.Cut(word, ":")
	if !hasColon || login == "" {
		return scpPath{path: word}, nil
	}
	at := strings.LastIndexByte(login, '@')
	_, notUnit := domain.ParseUnitTarget(login[at+1:])
	if strings.Contains(login[:at+1], "/") || strings.Contains(login, "/") && notUnit != nil && !command.IsMachineID(login[at+1:]) {
		return scpPath{path: word}, nil
	}
	user, target, err := parseLogin(login)
	return scpPath{user: user, target: target, path: path}, err
}

func (c scpCall) sortedLogins() []*sshCall {
	return lists.Map(slices.Sorted(maps.Keys(c.logins)), func(target string) *sshCall { return c.logins[target] })
}

// config returns an ssh_config with a block for each machine, since scp gives its options to all alike.
// The operator's own config follows, and is read again once ssh knows the machine's address.
func (c scpCall) config() (string, error) {
	var text strings.Builder
	for _, login := range c.sortedLogins() {
		host, port, _ := net.SplitHostPort(login.address)
		fmt.Fprintf(&text, "Host %s\nHostKeyAlias %[1]s\nHostName %s\nPort %s\nUser %s\n",
			hostAlias(login.machine), configPath(host), port, configPath(login.defaultUser))
		for _, setting := range slices.Concat(login.proxySettings(), login.identitySettings()) {
			text.WriteString(setting + "\n")
		}
	}
	text.WriteString("Match final all\nMatch all\n")
	own := lists.Filter(c.options, func(option []string) bool { return option[0] == "-F" })
	if len(own) == 0 {
		return text.String() + "Include ~/.ssh/config\nInclude /etc/ssh/ssh_config\n", nil
	}
	path := own[len(own)-1][1]
	if path == "none" {
		return text.String(), nil
	}
	// Include would refuse a file that others may write, which -F accepts.
	content, err := os.ReadFile(path)
	return text.String() + string(content), errors.Annotate(err, "scp's option -F")
}

// args returns scp's arguments. The operator's options come after those that they must not weaken by accident.
func (c scpCall) args(configFile string) []string {
	args := []string{"-3", "-F", configFile}
	for _, setting := range hostKeySettings(lists.Map(c.sortedLogins(), func(login *sshCall) string { return login.knownHosts })...) {
		args = append(args, "-o", setting)
	}
	args = append(args, slices.Concat(lists.Filter(c.options, func(option []string) bool { return option[0] != "-F" })...)...)
	args = append(args, "--")
	for _, p := range c.paths {
		switch {
		case p.target == "":
			args = append(args, p.path)
		case p.user == "":
			args = append(args, hostAlias(c.logins[p.target].machine)+":"+p.path)
		default:
			args = append(args, p.user+"@"+hostAlias(c.logins[p.target].machine)+":"+p.path)
		}
	}
	return args
}
