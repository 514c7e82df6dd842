package bootstrap

import (
	"crypto/ed25519"
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/client/clientstore"
)

const clientKeyComment = "muster-client-key"

// ClientKeyPath returns where the client's own SSH key is kept.
func ClientKeyPath(store *clientstore.Store) string {
	return filepath.Join(store.Dir(), "ssh", "muster_id_ed25519")
}

// ClientKey returns the client's own SSH key, which it makes the first time.
func ClientKey(store *clientstore.Store) (ssh.Signer, error) {
	path := ClientKeyPath(store)
	var content []byte
	err := store.Locked(func() (err error) {
		if content, err = os.ReadFile(path); errors.Is(err, fs.ErrNotExist) {
			content, err = writeClientKey(path)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(content)
	return signer, errors.Annotate(err, path)
}

func writeClientKey(path string) ([]byte, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, clientKeyComment)
	if err != nil {
		return nil, err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := atomicfile.Write(path+".pub", []byte(keyLine(key, clientKeyComment)+"\n"), 0o600); err != nil {
		return nil, err
	}
	content := pem.EncodeToMemory(block)
	return content, atomicfile.Write(path, content, 0o600)
}

// AuthorizedKeys returns the public keys in an SSH folder, and then the
// client's own. What is no key, such as a certificate, is passed over.
func AuthorizedKeys(sshDir string, client ssh.PublicKey) []string {
	var lines []string
	// Having no such folder is ordinary.
	entries, _ := os.ReadDir(sshDir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".pub" {
			continue
		}
		content, _ := os.ReadFile(filepath.Join(sshDir, entry.Name()))
		key, comment, _, _, err := ssh.ParseAuthorizedKey(content)
		if _, isCertificate := key.(*ssh.Certificate); err != nil || isCertificate {
			continue
		}
		if line := keyLine(key, comment); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return append(lines, keyLine(client, clientKeyComment))
}

func keyLine(key ssh.PublicKey, comment string) string {
	return strings.Join(strings.Fields(string(ssh.MarshalAuthorizedKey(key))+" "+strings.ToValidUTF8(comment, "")), " ")
}
