// Package manualcloud describes enrolled hosts in the terms that the manual
// provider is configured with. It does no I/O.
package manualcloud

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

const defaultPort = "22"

// Target is a login on a host. Each has one spelling, so that it can be compared.
type Target struct {
	// User is "" if none was given.
	User       string
	Name, Port string
}

// ParseTarget reads [user@]host[:port].
func ParseTarget(text string) (Target, error) {
	directive, err := placement.Parse(placement.Directive{Kind: placement.SSH, Value: text}.String())
	if err != nil {
		return Target{}, err
	}
	var t Target
	rest := directive.Value
	if user, host, named := strings.Cut(rest, "@"); named {
		t.User, rest = user, host
	}
	if t.Name, t.Port, err = net.SplitHostPort(rest); err != nil {
		t.Name = strings.Trim(rest, "[]")
	}
	if address, err := netip.ParseAddr(t.Name); err == nil {
		t.Name = address.String()
	} else {
		t.Name = strings.ToLower(strings.TrimSuffix(t.Name, "."))
	}
	port, err := strconv.Atoi(cmp.Or(t.Port, defaultPort))
	t.Port = strconv.Itoa(port)
	return t, err
}

// Address is what to dial.
func (t Target) Address() string { return net.JoinHostPort(t.Name, t.Port) }

// String returns the target as ParseTarget reads it.
func (t Target) String() string { return strings.TrimPrefix(t.User+"@"+t.place(), "@") }

// ID is the provider's id for the host, whoever logs in to it.
func (t Target) ID() plugins.InstanceID { return plugins.InstanceID(Type + ":" + t.place()) }

// Placement puts a machine on the host.
func (t Target) Placement() placement.Directive {
	return placement.Directive{Kind: placement.SSH, Value: t.String()}
}

func (t Target) place() string {
	if t.Port == defaultPort {
		return t.Name
	}
	return t.Address()
}

// Host is a target whose host key an operator has accepted.
type Host struct {
	Target
	// Key is as in authorized_keys.
	Key string
}

// NewHost checks a host that comes from outside.
func NewHost(target, key string) (Host, error) {
	t, err := ParseTarget(target)
	if err != nil {
		return Host{}, err
	}
	if t.User == "" {
		return Host{}, errors.Errorf("no user is named for host %s", t)
	}
	parsed, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key))
	if err != nil {
		return Host{}, errors.Annotatef(err, "the host key of %s", t.Name)
	}
	return Host{Target: t, Key: KeyText(parsed)}, nil
}

// KeyText returns a key's type and its base64.
func KeyText(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
