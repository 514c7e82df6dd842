package manual

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/plugins"
)

const (
	idPrefix    = "manual:"
	defaultPort = "22"
)

// target is [user@]name[:port].
type target struct{ user, name, port string }

func parseTarget(text string) target {
	var t target
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		t.user, text = text[:at], text[at+1:]
	}
	var err error
	if t.name, t.port, err = net.SplitHostPort(text); err != nil {
		t.name = strings.Trim(text, "[]")
	}
	return t
}

// host is an enrolled host.
type host struct {
	target
	key ssh.PublicKey
}

func (h host) address() string { return net.JoinHostPort(h.name, h.port) }

// id has the port only if it is unusual: several hosts may be behind one name.
func (h host) id() plugins.InstanceID {
	if h.port == defaultPort {
		return plugins.InstanceID(idPrefix + h.name)
	}
	return plugins.InstanceID(idPrefix + h.address())
}

// parseHosts reads lines of "user@host:port KEY". A later line for a host
// replaces an earlier one.
func parseHosts(text string) ([]host, error) {
	var hosts []host
	for i, line := range strings.Split(text, "\n") {
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		h := host{target: parseTarget(fields[0])}
		h.port = cmp.Or(h.port, defaultPort)
		if port, err := strconv.ParseUint(h.port, 10, 16); err != nil || port == 0 || h.user == "" || h.name == "" {
			return nil, plugins.Errorf(plugins.Invalid, "line %d of %s does not start with user@host:port", i+1, configHosts)
		}
		var err error
		if h.key, _, _, _, err = ssh.ParseAuthorizedKey([]byte(strings.Join(fields[1:], " "))); err != nil {
			return nil, plugins.Errorf(plugins.Invalid, "line %d of %s has no host key for %s", i+1, configHosts, h.name)
		}
		hosts = append(slices.DeleteFunc(hosts, func(earlier host) bool { return earlier.id() == h.id() }), h)
	}
	return hosts, nil
}

func (s *site) byID(id plugins.InstanceID) (host, bool) {
	if i := slices.IndexFunc(s.hosts, func(h host) bool { return h.id() == id }); i >= 0 {
		return s.hosts[i], true
	}
	return host{}, false
}

// byName finds the host that a placement means. Without a port that is the
// host on port 22, or else the only one of its name.
func (s *site) byName(text string) (host, bool) {
	want := parseTarget(text)
	var matches []host
	for _, h := range s.hosts {
		if !strings.EqualFold(h.name, want.name) || want.port != "" && want.port != h.port {
			continue
		}
		if h.port == defaultPort {
			return h, true
		}
		matches = append(matches, h)
	}
	if len(matches) != 1 {
		return host{}, false
	}
	return matches[0], true
}
