// Package agentconfig is the layout of an agent's data folder, and the config
// file in it.
package agentconfig

import (
	"crypto/tls"
	"encoding/json"
	"net/netip"
	"os"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

// Format is the version of the config file and of the seed file.
const Format = 1

// Config is all that an agent must know before it can reach a controller.
type Config struct {
	Format  int               `json:"format"`
	Cluster plugins.ClusterID `json:"cluster"`
	Machine domain.MachineKey `json:"machine"`
	// CACert has two certificates during a rotation, the newest first.
	CACert string `json:"ca-cert"`
	// APIAddresses are where the controllers were last known to be.
	APIAddresses []string `json:"api-addresses"`
	// JoinToken is dropped once it has been traded for Certificate.
	JoinToken   string `json:"join-token,omitempty"`
	Key         string `json:"key,omitempty"`
	Certificate string `json:"certificate,omitempty"`
	Logging     string `json:"logging-config,omitempty"`
	// RedirectAddresses are where to listen for notice that the controllers have moved.
	RedirectAddresses []netip.AddrPort `json:"redirect-addresses,omitempty"`
	// Controller is set while the machine is to run a replica.
	Controller *Controller `json:"controller,omitempty"`
	// Peers is where to find a member that the replica has no record of.
	Peers map[domain.MemberID]netip.AddrPort `json:"peers,omitempty"`
	// RefusedCopy means that the folder is a copy, and that the controllers have
	// refused its agent as a duplicate. It is not saved.
	RefusedCopy bool `json:"-"`
}

// Controller is what a replica and its API server start with. They restart
// when it changes.
type Controller struct {
	Member          domain.MemberID  `json:"member"`
	PeerAddress     netip.AddrPort   `json:"peer-address"`
	ListenAddresses []netip.AddrPort `json:"listen-addresses"`
	ElectionTimeout time.Duration    `json:"election-timeout"`
}

// TLSCertificate returns the machine's certificate with its key.
func (c Config) TLSCertificate() (*tls.Certificate, error) {
	certificate, err := tls.X509KeyPair([]byte(c.Certificate), []byte(c.Key))
	if err != nil {
		return nil, errors.Annotate(err, "reading the machine's certificate")
	}
	return &certificate, nil
}

// Identity returns whom the machine's certificate names.
func (c Config) Identity() (pki.Identity, error) {
	certificate, err := pki.ParseCertificate(c.Certificate)
	if err != nil {
		return pki.Identity{}, err
	}
	return pki.IdentityOf(certificate)
}

// File returns the config as a file for an agent's data folder.
func (c Config) File() (plugins.File, error) {
	c.Format = Format
	content, err := json.MarshalIndent(c, "", "  ")
	return plugins.File{Name: ConfigFile, Mode: 0o600, Content: append(content, '\n')}, err
}

// readFile reads a versioned file. The version comes first, since a later
// format may not parse as this one.
func readFile[T any](path string) (T, error) {
	var value T
	content, err := os.ReadFile(path)
	if err != nil {
		return value, errors.Trace(err)
	}
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(content, &header); err != nil {
		return value, errors.Annotate(err, path)
	}
	if header.Format != Format {
		return value, errors.Errorf("%s has format %d, and this musterd reads format %d", path, header.Format, Format)
	}
	err = storedjson.Unmarshal(content, &value)
	return value, errors.Annotate(err, path)
}

// writeFile replaces a file with a value's JSON.
func writeFile(path string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return errors.Trace(err)
	}
	return errors.Trace(atomicfile.Write(path, content, 0o600))
}
