// Package placement reads the directives that say where a machine goes, as
// given to add-machine and to --to.
package placement

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/plugins"
)

// Kind is the sort of place that a directive names.
type Kind string

// The kinds of directive, each with what its Value holds.
const (
	// None leaves the choice to muster.
	None Kind = ""
	// Machine is an existing machine's id: "3" or "3/lxd/0".
	Machine Kind = "machine"
	// Container is a new container. Value is its host's id, or "" for a new host.
	Container Kind = "container"
	// Zone is an availability zone.
	Zone Kind = "zone"
	// Host is a hostname or a cluster member.
	Host Kind = "host"
	// Instance is the cloud's id for an instance.
	Instance Kind = "instance"
	// SSH is a running host: [user@]host[:port].
	SSH Kind = "ssh"
)

// Directive is one placement. The zero Directive is no placement.
type Directive struct {
	Kind  Kind
	Value string
}

// NamesHost reports whether the directive picks out one of the cloud's hosts, by name or by id.
func (d Directive) NamesHost() bool { return d.Kind == Host || d.Kind == Instance }

const (
	containerType = "lxd"
	sshScope      = "ssh"
	zoneKey       = "zone"
	instanceKey   = "system-id"
)

var (
	machinePattern = regexp.MustCompile(`^(0|[1-9]\d{0,8})(/lxd/(0|[1-9]\d{0,8}))*$`)
	// No name starts with a hyphen, so none can pass for a command's option.
	namePattern = regexp.MustCompile(`^\w[\w.-]{0,252}$`)
	zonePattern = regexp.MustCompile(`^[\pL\pN_](?:[\pL\pN_ .:/-]*[\pL\pN_.-])?$`)
)

// Parse reads one directive. The empty string is no placement.
func Parse(text string) (Directive, error) {
	directive, err := parse(strings.TrimSpace(text))
	if err != nil {
		return Directive{}, errors.Annotatef(err, "bad placement %q", withoutPassword(text))
	}
	return directive, nil
}

// ParseList reads directives separated by commas. It refuses a list that
// names one machine or host twice.
func ParseList(commaSeparated string) ([]Directive, error) {
	return ParseListWith(commaSeparated, Parse)
}

// ParseListWith is ParseList with another way to read each directive.
func ParseListWith(commaSeparated string, parseOne func(string) (Directive, error)) ([]Directive, error) {
	if strings.TrimSpace(commaSeparated) == "" {
		return nil, nil
	}
	var list []Directive
	for item := range strings.SplitSeq(commaSeparated, ",") {
		directive, err := parseOne(item)
		switch {
		case err != nil:
			return nil, err
		case directive.Kind == None:
			return nil, errors.Errorf("placement %d of the list is empty", len(list)+1)
		case directive.Kind != Zone && directive.Kind != Container && slices.Contains(list, directive):
			return nil, errors.Errorf("placement %q is given twice", directive)
		}
		list = append(list, directive)
	}
	return list, nil
}

// String returns the directive as Parse reads it.
func (d Directive) String() string {
	switch d.Kind {
	case Container:
		return strings.TrimSuffix(containerType+":"+d.Value, ":")
	case Zone:
		return zoneKey + "=" + d.Value
	case Instance:
		return instanceKey + "=" + d.Value
	case SSH:
		return sshScope + ":" + d.Value
	default:
		return d.Value
	}
}

// MarshalText implements encoding.TextMarshaler.
func (d Directive) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Directive) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err != nil {
		return err
	}
	*d = parsed
	return nil
}

// Plugin returns the directive as providers see it. An SSH target is a host;
// machines and containers are muster's business, and pin nothing.
func (d Directive) Plugin() plugins.Placement {
	switch d.Kind {
	case Zone:
		return plugins.Placement{Zone: d.Value}
	case Host, SSH:
		return plugins.Placement{Host: d.Value}
	case Instance:
		return plugins.Placement{Instance: plugins.InstanceID(d.Value)}
	default:
		return plugins.Placement{}
	}
}

func parse(text string) (Directive, error) {
	if at := strings.IndexAny(text, ":="); at >= 0 {
		if text[at] == '=' {
			return parseKeyed(text[:at], text[at+1:])
		}
		return parseScoped(text[:at], text[at+1:])
	}
	switch {
	case text == "":
		return Directive{}, nil
	case text == containerType || text == "kvm":
		return parseScoped(text, "new")
	case machinePattern.MatchString(text):
		return Directive{Kind: Machine, Value: text}, nil
	case strings.Trim(text, "0123456789") == "" || strings.Contains(text, "/"):
		return Directive{}, errors.New("a machine id looks like 3 or 3/lxd/0")
	case strings.Contains(text, "@"):
		return Directive{}, errors.New("a host to reach over SSH is written ssh:user@host")
	case !namePattern.MatchString(text):
		return Directive{}, errors.New("want a machine id, a hostname, lxd[:N], zone=NAME, system-id=ID or ssh:[user@]host")
	}
	return Directive{Kind: Host, Value: text}, nil
}

func parseKeyed(key, value string) (Directive, error) {
	switch key {
	case zoneKey:
		if !zonePattern.MatchString(value) {
			return Directive{}, errors.New("zone= needs the name of one zone")
		}
		return Directive{Kind: Zone, Value: value}, nil
	case instanceKey:
		if !namePattern.MatchString(value) {
			return Directive{}, errors.New("system-id= needs the id of one instance")
		}
		return Directive{Kind: Instance, Value: value}, nil
	}
	return Directive{}, unknown(key, "=", zoneKey, instanceKey)
}

func parseScoped(scope, value string) (Directive, error) {
	switch scope {
	case containerType:
		if value == "new" {
			return Directive{Kind: Container}, nil
		}
		if !machinePattern.MatchString(value) {
			return Directive{}, errors.New("a container's host is a machine id, as in lxd:3")
		}
		return Directive{Kind: Container, Value: value}, nil
	case sshScope:
		return Directive{Kind: SSH, Value: value}, checkSSHTarget(value)
	case "kvm":
		return Directive{}, errors.New("kvm containers are not supported; use lxd")
	}
	return Directive{}, unknown(scope, ":", containerType, sshScope)
}

func unknown(word, separator, first, second string) error {
	hint := suggest.Hint(word+separator, []string{zoneKey + "=", instanceKey + "=", containerType + ":", sshScope + ":"})
	return errors.Errorf("%q is neither %s nor %s%s", word+separator, first+separator, second+separator, hint)
}

func checkSSHTarget(target string) error {
	if user, rest, ok := strings.Cut(target, "@"); ok {
		if !namePattern.MatchString(user) {
			return errors.New("the part before @ must be a user name alone")
		}
		target = rest
	}
	if isAddress(target) {
		return nil
	}
	host := target
	if bare, port, err := net.SplitHostPort(target); err == nil {
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return errors.New("the port must be from 1 to 65535")
		}
		host = bare
	} else if strings.HasPrefix(target, "[") && strings.HasSuffix(target, "]") && isAddress(target[1:len(target)-1]) {
		return nil
	}
	if !isAddress(host) && !namePattern.MatchString(host) {
		return errors.New("want ssh:[user@]host[:port]")
	}
	return nil
}

func isAddress(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && (address.Zone() == "" || namePattern.MatchString(address.Zone()))
}

// withoutPassword hides the password of someone who tries ssh:user:password@host.
func withoutPassword(text string) string {
	start, end := 0, strings.LastIndex(text, "@")
	if strings.HasPrefix(text, sshScope+":") {
		start = len(sshScope) + 1
	}
	if end < start {
		return text
	}
	user, _, found := strings.Cut(text[start:end], ":")
	if !found {
		return text
	}
	return text[:start] + user + ":***" + text[end:]
}
