package agentconfig

import (
	"cmp"
	stderrors "errors"
	"io/fs"
	"os"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
)

const (
	// BackupFile is the state to restore. It comes and goes with SeedFile.
	BackupFile   = "backup.db"
	redirectFile = "redirect.json"
	stagingDir   = "recovery"
)

type redirection struct {
	Format    int      `json:"format"`
	Addresses []string `json:"api-addresses"`
	// CACert and Certificate are set for a machine that has rejoined.
	CACert      string `json:"ca-cert,omitempty"`
	Certificate string `json:"certificate,omitempty"`
}

// LeaveRejoin is LeaveRedirect, with the CAs and the certificate that the agent is to use there.
func (d Dir) LeaveRejoin(addresses []string, caCert, certificate string) error {
	return writeFile(d.Path(redirectFile), redirection{Format: Format, Addresses: addresses, CACert: caCert, Certificate: certificate})
}

// LeaveRedirect records where the controllers are, for the agent to
// follow when it next connects. It needs no lock.
func (d Dir) LeaveRedirect(addresses []string) error {
	return writeFile(d.Path(redirectFile), redirection{Format: Format, Addresses: addresses})
}

// TakeRedirect moves the addresses that were left, if any, into the config.
func (l *Live) TakeRedirect() ([]string, error) {
	path := l.dir.Path(redirectFile)
	left, err := readFile[redirection](path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if _, unread := stderrors.AsType[*fs.PathError](err); unread {
		// The file is deleted only once it has been read, whatever was in it.
		return nil, err
	}
	if err == nil && len(left.Addresses) > 0 {
		err := l.Update(func(c *Config) {
			c.APIAddresses, c.CACert, c.Certificate = left.Addresses, cmp.Or(left.CACert, c.CACert), cmp.Or(left.Certificate, c.Certificate)
		})
		if err != nil {
			return nil, err
		}
	}
	return left.Addresses, stderrors.Join(err, os.Remove(path))
}

// Staging returns where a recovery prepares the replica and then the config
// that are to replace the folder's own.
func (d Dir) Staging() Dir { return Dir(d.Path(stagingDir)) }

// SettleRecovery puts what is staged in place if it is complete, and otherwise
// discards it. It can be repeated from any point.
func (d Dir) SettleRecovery() error {
	staging := d.Staging()
	staged, err := Open(staging)
	if errors.Is(err, os.ErrNotExist) {
		return os.RemoveAll(string(staging))
	} else if err != nil {
		return err
	}
	identity, err := staged.Get().Identity()
	if err != nil {
		return err
	}
	kept := d.Kept(identity.Generation)
	if err := d.linkBinaries(kept); err != nil {
		return err
	}
	// A name that is no longer staged has been moved already.
	for _, name := range []string{replicaDir, ConfigFile} {
		if _, err := os.Stat(staging.Path(name)); errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err := os.Rename(d.Path(name), kept.Path(name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if err := os.Rename(staging.Path(name), d.Path(name)); err != nil {
			return err
		}
		if err := stderrors.Join(atomicfile.SyncDir(string(kept)), atomicfile.SyncDir(string(d))); err != nil {
			return err
		}
	}
	return os.RemoveAll(string(staging))
}
