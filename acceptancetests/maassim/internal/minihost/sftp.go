package minihost

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// serveFiles speaks as much SFTP as scp uses, until the client hangs up.
func (h *host) serveFiles(channel ssh.Channel) {
	files := nodeFiles{h.layout}
	// The server would close the channel before the exit status is sent.
	server := sftp.NewRequestServer(unclosed{channel}, sftp.Handlers{FileGet: files, FilePut: files, FileCmd: files, FileList: files},
		sftp.WithStartDirectory(home))
	_ = server.Serve()
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{0}))
	_ = channel.Close()
}

type unclosed struct{ io.ReadWriter }

func (unclosed) Close() error { return nil }

// nodeFiles are the files that a command on the node sees.
type nodeFiles struct{ layout }

func (n nodeFiles) path(request *sftp.Request) string {
	if private(request.Filepath) {
		return n.file(request.Filepath)
	}
	return request.Filepath
}

func (n nodeFiles) Fileread(request *sftp.Request) (io.ReaderAt, error) {
	return os.Open(n.path(request))
}

func (n nodeFiles) Filewrite(request *sftp.Request) (io.WriterAt, error) {
	flags := os.O_WRONLY | os.O_CREATE
	if request.Pflags().Trunc {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(n.path(request), flags, 0o644)
}

func (n nodeFiles) Filecmd(request *sftp.Request) (err error) {
	switch request.Method {
	case "Mkdir":
		return os.Mkdir(n.path(request), 0o755)
	case "Setstat":
	default:
		return sftp.ErrSSHFxOpUnsupported
	}
	path, given, wanted := n.path(request), request.AttrFlags(), request.Attributes()
	if given.Size {
		err = os.Truncate(path, int64(wanted.Size))
	}
	if given.Permissions {
		err = errors.Join(err, os.Chmod(path, wanted.FileMode().Perm()))
	}
	if given.Acmodtime {
		err = errors.Join(err, os.Chtimes(path, wanted.AccessTime(), wanted.ModTime()))
	}
	return err
}

func (n nodeFiles) Filelist(request *sftp.Request) (sftp.ListerAt, error) {
	if request.Method != "List" {
		info, err := os.Stat(n.path(request))
		return listing{info}, err
	}
	folder, err := os.Open(n.path(request))
	if err != nil {
		return nil, err
	}
	infos, err := folder.Readdir(0)
	return listing(infos), errors.Join(err, folder.Close())
}

type listing []fs.FileInfo

func (l listing) ListAt(into []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(l)) {
		return 0, io.EOF
	}
	return copy(into, l[offset:]), nil
}
