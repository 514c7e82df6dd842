package backup

import (
	"bufio"
	"cmp"
	"encoding/binary"
	stderrors "errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"filippo.io/age"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/domain"
)

// ageMagic starts every file that age has encrypted.
const ageMagic = "age-encryption.org/"

// CheckFree fails if there is anything at path.
func CheckFree(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return errTaken(path)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func errTaken(path string) error {
	return errors.Errorf("%s already exists, and a backup overwrites nothing; choose another name", path)
}

// Save checks an archive and puts it in a new private file, encrypted if there
// are recipients. The file appears whole or not at all.
func Save(path string, archive io.Reader, recipients []age.Recipient) (Manifest, error) {
	draft, err := os.CreateTemp(filepath.Dir(path), ".muster-backup-*")
	if err != nil {
		return Manifest{}, writing(path, err)
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	manifest, err := fill(destination{draft, path}, archive, recipients)
	if err = cmp.Or(err, writing(path, draft.Sync()), writing(path, draft.Close())); err != nil {
		return Manifest{}, err
	}
	// Taking the name first works also where there are no hard links.
	holder, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return Manifest{}, errTaken(path)
	} else if err != nil {
		return Manifest{}, writing(path, err)
	}
	if err := cmp.Or(holder.Close(), os.Rename(draft.Name(), path)); err != nil {
		_ = os.Remove(path)
		return Manifest{}, writing(path, err)
	}
	return manifest, writing(path, atomicfile.SyncDir(filepath.Dir(path)))
}

func fill(file io.Writer, archive io.Reader, recipients []age.Recipient) (Manifest, error) {
	if len(recipients) == 0 {
		return Read(io.TeeReader(archive, file), nil)
	}
	sealed, err := age.Encrypt(file, recipients...)
	if failed, ok := stderrors.AsType[*WriteError](err); ok {
		return Manifest{}, failed
	} else if err != nil {
		return Manifest{}, errors.Annotate(err, "encrypting the backup")
	}
	manifest, err := Read(io.TeeReader(archive, sealed), nil)
	return manifest, cmp.Or(err, sealed.Close())
}

// Unpacked is an archive that has been checked, and its files.
type Unpacked struct {
	Manifest
	dir string
}

// Path returns where the file with a digest is.
func (u Unpacked) Path(digest domain.Digest) string { return filepath.Join(u.dir, string(digest)) }

// StateFormat returns the format of the state, which is SQLite's user_version.
func (u Unpacked) StateFormat() (int, error) {
	const userVersionOffset = 60
	state, err := os.Open(u.Path(u.State.SHA256))
	if err != nil {
		return 0, err
	}
	defer func() { _ = state.Close() }()
	var field [4]byte
	if _, err := state.ReadAt(field[:], userVersionOffset); err != nil {
		return 0, unreadable(stateName, err)
	}
	return int(binary.BigEndian.Uint32(field[:])), nil
}

// Unpack checks the archive at path and puts its files in dir. It asks for
// identities only if the archive is encrypted.
func Unpack(path, dir string, identities func() ([]age.Identity, error)) (Unpacked, error) {
	file, err := os.Open(path)
	if err != nil {
		return Unpacked{}, err
	}
	defer func() { _ = file.Close() }()
	buffered := bufio.NewReader(file)
	var archive io.Reader = buffered
	if start, _ := buffered.Peek(len(ageMagic)); string(start) == ageMagic {
		keys, err := identities()
		if err != nil {
			return Unpacked{}, err
		}
		archive, err = age.Decrypt(buffered, keys...)
		if _, wrongKey := stderrors.AsType[*age.NoIdentityMatchError](err); wrongKey {
			return Unpacked{}, errors.Errorf("%s: the passphrase or identity does not open this backup", path)
		} else if err != nil {
			return Unpacked{}, errors.Annotatef(err, "%s", path)
		}
	}
	unpacked := Unpacked{dir: dir}
	unpacked.Manifest, err = Read(archive, func(digest domain.Digest, content io.Reader) error {
		kept, err := os.OpenFile(unpacked.Path(digest), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return writing(dir, err)
		}
		_, err = io.Copy(destination{kept, dir}, content)
		return cmp.Or(err, writing(dir, kept.Close()))
	})
	if failed, ok := stderrors.AsType[*WriteError](err); ok {
		return Unpacked{}, failed
	} else if err != nil {
		return Unpacked{}, errors.Annotatef(err, "%s", path)
	}
	return unpacked, nil
}
