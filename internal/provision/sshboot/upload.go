package sshboot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/provision/userdata"
	"github.com/muster-ha/muster/plugins"
)

// receiptPath holds a digest of the files, once they are all in place.
const receiptPath = plugins.AgentDir + "/first-boot.uploaded"

// upload is a file with its place on the machine.
type upload struct {
	plugins.File
	path, mode string
}

// plan finds what is wrong with the files before a machine is waited for.
func plan(files []plugins.File) ([]upload, error) {
	var uploads []upload
	for _, file := range files {
		destination, mode, err := userdata.Destination(file)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(uploads, func(u upload) bool { return u.path == destination }) {
			return nil, errors.Errorf("%s is given twice", file.Name)
		}
		if file.Source != "" {
			if _, err := os.Stat(file.Source); err != nil {
				return nil, err
			}
		}
		uploads = append(uploads, upload{File: file, path: destination, mode: mode})
	}
	return uploads, nil
}

func (u upload) open() (io.ReadCloser, error) {
	if u.Source == "" {
		return io.NopCloser(bytes.NewReader(u.Content)), nil
	}
	return os.Open(u.Source)
}

func (u upload) checksum() (string, error) {
	content, err := u.open()
	if err != nil {
		return "", err
	}
	defer func() { _ = content.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil)), err
}

func (h *host) install(ctx context.Context, uploads []upload) error {
	sums := make([]string, len(uploads))
	var manifest []byte
	for i, u := range uploads {
		var err error
		if sums[i], err = u.checksum(); err != nil {
			return plugins.Errorf(plugins.Invalid, "reading %s: %w", u.Name, err)
		}
		manifest = fmt.Appendln(manifest, u.path, u.mode, sums[i])
	}
	receipt := fmt.Sprintf("%x", sha256.Sum256(manifest))
	found, err := h.run(ctx, "[ ! -e "+receiptPath+" ] || cat "+receiptPath, nil)
	if err != nil {
		return errors.Annotate(err, "looking for an earlier upload")
	}
	if !slices.Contains(strings.Fields(found), receipt) {
		if err := h.place(ctx, uploads, sums, receipt); err != nil {
			return err
		}
	}
	_, err = h.run(ctx, "sh "+plugins.AgentDir+"/"+plugins.InstallScript, nil)
	return errors.Annotatef(err, "running %s", plugins.InstallScript)
}

// place moves no file into place until all have arrived intact.
func (h *host) place(ctx context.Context, uploads []upload, sums []string, receipt string) error {
	commit := []string{"set -eu", "umask 077", "rm -f " + receiptPath}
	for i, u := range uploads {
		if err := h.send(ctx, u, sums[i]); err != nil {
			return errors.Annotatef(err, "uploading %s", u.Name)
		}
		commit = append(commit, fmt.Sprintf("mv -f %[1]s.part %[1]s", u.path))
	}
	commit = append(commit, "echo "+receipt+" > "+receiptPath)
	_, err := h.run(ctx, strings.Join(commit, "\n"), nil)
	return errors.Annotate(err, "moving the files into place")
}

const receiveScript = `set -eu
umask 077
mkdir -p %s
part=%s.part
rm -f "$part"
cat > "$part"
chmod %s "$part"
sync "$part"
sha256sum < "$part"`

func (h *host) send(ctx context.Context, u upload, sum string) error {
	content, err := u.open()
	if err != nil {
		return plugins.Errorf(plugins.Invalid, "%w", err)
	}
	defer func() { _ = content.Close() }()
	printed, err := h.run(ctx, fmt.Sprintf(receiveScript, path.Dir(u.path), u.path, u.mode), content)
	if err != nil {
		return err
	}
	if !slices.Contains(strings.Fields(printed), sum) {
		return plugins.Errorf(plugins.Transient, "it arrived with the wrong checksum")
	}
	return nil
}
