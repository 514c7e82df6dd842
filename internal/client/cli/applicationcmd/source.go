package applicationcmd

import (
	"context"
	stderrors "errors"
	"io/fs"
	"os"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/binaries/charmfile"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

// charmReference is a charm as a command line names it: by its path, or by its name on Charmhub.
type charmReference struct{ path, name string }

// parseCharm refuses a word that could be either, as Juju does.
func parseCharm(text string) (charmReference, error) {
	if path, isLocal := strings.CutPrefix(text, "local:"); isLocal {
		return charmReference{path: path}, checkCharmPath(path)
	}
	name, onCharmhub := strings.CutPrefix(text, "ch:")
	_, badName := domain.ParseApplicationName(name)
	switch {
	case strings.HasPrefix(text, "cs:"):
		return charmReference{}, command.Usagef("%q is from the charm store, which has closed; give the charm's name on Charmhub", text)
	case badName == nil && !onCharmhub && exists(text):
		return charmReference{}, command.Usagef("%q is ambiguous: write ./%s for the charm in this folder, or ch:%s for the one on Charmhub", text, text, text)
	case badName == nil:
		return charmReference{name: name}, nil
	case onCharmhub || !exists(text) && !strings.ContainsAny(text, "./"):
		return charmReference{}, command.Usagef("%q is neither a path nor a charm's name; give a revision with --revision, and a base with --base", text)
	default:
		return charmReference{path: text}, checkCharmPath(text)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func checkCharmPath(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.Errorf("there is no charm at %q", path)
	case err != nil:
		return err
	case applyfile.IsBundle(path):
		return errors.Errorf("%s is a bundle, and a charm is needed here", path)
	case !info.IsDir() && !info.Mode().IsRegular():
		return errors.Errorf("%s is neither a .charm file nor a folder", path)
	}
	return nil
}

// preparedCharm is a charm that is ready to send. Of one on Charmhub only the name is known.
type preparedCharm struct {
	charmReference
	definition charm.Definition
	archive    string
	// packed means that the archive is a temporary file.
	packed bool
}

// prepare packs a folder, and checks the archive, so that a broken charm is refused before it is uploaded.
func (r charmReference) prepare() (*preparedCharm, error) {
	prepared := &preparedCharm{charmReference: r, archive: r.path, definition: charm.Definition{Name: r.name}}
	if r.path == "" {
		return prepared, nil
	}
	if err := prepared.read(); err != nil {
		prepared.discard()
		return nil, errors.Annotate(err, r.path)
	}
	return prepared, nil
}

func (c *preparedCharm) read() error {
	if info, err := os.Stat(c.path); err == nil && info.IsDir() {
		file, err := os.CreateTemp("", "muster-*.charm")
		if err != nil {
			return err
		}
		c.archive, c.packed = file.Name(), true
		if err := stderrors.Join(charmfile.Pack(c.path, file), file.Close()); err != nil {
			return err
		}
	}
	file, err := os.Open(c.archive)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	c.definition, err = charmfile.Read(file, info.Size())
	return err
}

// discard deletes the archive if it is temporary.
func (c *preparedCharm) discard() {
	if c.packed {
		_ = os.Remove(c.archive)
	}
}

// send uploads a local charm, and returns how a request names the charm.
func (c *preparedCharm) send(ctx context.Context, env *command.Env, conn *command.Conn, flags *charmFlags) (*musterv1.CharmSource, error) {
	if c.path == "" {
		env.Infof("asking Charmhub for %s", c.name)
		return &musterv1.CharmSource{Name: c.name, Channel: flags.channel, Revision: flags.wantedRevision()}, nil
	}
	digest, err := upload(ctx, env, conn, c.archive, c.path)
	return &musterv1.CharmSource{Sha256: digest}, err
}

// upload sends a file to the controllers, and returns its SHA-256. label is what the user calls it.
func upload(ctx context.Context, env *command.Env, conn *command.Conn, path, label string) (string, error) {
	digest, size, err := blobs.Sum(path)
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	env.Infof("uploading %s (%s)", label, sizeText(size))
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	return string(digest), errors.Annotatef(conn.UploadCharm(ctx, file, size, string(digest)), "uploading %s", label)
}
