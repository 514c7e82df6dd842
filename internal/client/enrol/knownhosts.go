package enrol

import (
	"crypto/ed25519"
	stderrors "errors"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// knownHost is what the known_hosts files say of one host, under any of its names.
type knownHost struct {
	callback ssh.HostKeyCallback
	names    []string
	port     string
	// keys are the host's own.
	keys []knownhosts.KnownKey
	// certified means that a @cert-authority line covers the host.
	certified bool
}

func lookUp(paths, names []string, port string) (knownHost, error) {
	lines := map[string][]string{}
	var files []string
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return knownHost{}, err
		}
		files, lines[path] = append(files, path), strings.Split(string(content), "\n")
	}
	callback, err := knownhosts.New(files...)
	if err != nil {
		return knownHost{}, err
	}
	// The library lists a host's lines only in its complaint about another key,
	// and does not say there which are authorities.
	other, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return knownHost{}, err
	}
	host := knownHost{callback: callback, names: names, port: port}
	for _, name := range names {
		for _, port := range host.authorityPorts() {
			mismatch, isMismatch := stderrors.AsType[*knownhosts.KeyError](host.check(name, port, other))
			if !isMismatch {
				continue
			}
			for _, known := range mismatch.Want {
				file := lines[known.Filename]
				if known.Line <= len(file) && strings.HasPrefix(strings.TrimSpace(file[known.Line-1]), "@cert-authority") {
					host.certified = true
				} else if port == host.port {
					host.keys = append(host.keys, known)
				}
			}
		}
	}
	return host, nil
}

// authorityPorts follows ssh, for which an authority's pattern with no port covers any port.
func (h knownHost) authorityPorts() []string { return slices.Compact([]string{h.port, "22"}) }

func (h knownHost) check(name, port string, key ssh.PublicKey) error {
	// The name decides; the library wants an address only to fall back on.
	return h.callback(net.JoinHostPort(name, port), &net.TCPAddr{}, key)
}

// vouchesFor reports whether a certificate is current, names the host, and is
// signed by one of its authorities.
func (h knownHost) vouchesFor(certificate *ssh.Certificate) bool {
	return slices.ContainsFunc(h.names, func(name string) bool {
		return slices.ContainsFunc(h.authorityPorts(), func(port string) bool { return h.check(name, port, certificate) == nil })
	})
}

// refuseRevoked fails for a key that has a @revoked line, and says what key it is.
func (h knownHost) refuseRevoked(what string, key ssh.PublicKey) error {
	if revoked, is := stderrors.AsType[*knownhosts.RevokedError](h.check(h.names[0], h.port, key)); is {
		return errors.Errorf("%s of %s, %s, is marked @revoked at %s:%d; the host needs a new one",
			what, h.names[0], ssh.FingerprintSHA256(key), revoked.Revoked.Filename, revoked.Revoked.Line)
	}
	return nil
}
