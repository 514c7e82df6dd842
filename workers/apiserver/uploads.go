package apiserver

import (
	"cmp"
	"context"
	stderrors "errors"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/blobshare"
	"github.com/muster-ha/muster/internal/core/domain"
)

func init() { registerPath(http.MethodPut, api.UploadPath, writers, (*server).serveUpload) }

const spreadTimeout = 5 * time.Minute

// serveUpload takes a program of a release. It is deleted unless an upgrade names it.
func (s *server) serveUpload(w http.ResponseWriter, request *http.Request) {
	digest, err := domain.ParseDigest(strings.TrimPrefix(request.URL.Path, api.UploadPath))
	if err == nil {
		err = receive(s.Blobs, digest, http.MaxBytesReader(w, request.Body, api.MaxPluginSize))
	}
	if err == nil {
		_, _, err = s.spread(request.Context(), digest)
	}
	if err != nil {
		s.refuse(w, request, err)
	}
}

func receive(into blobs.Dir, digest domain.Digest, content io.Reader) error {
	err := into.Put(digest, content)
	if _, tooBig := stderrors.AsType[*http.MaxBytesError](err); tooBig {
		return domain.NotValidf("the file is larger than the %d MiB that a plugin may be", api.MaxPluginSize>>20)
	} else if _, fromDisk := stderrors.AsType[*fs.PathError](err); fromDisk {
		return err
	}
	return invalid(err)
}

// spread copies a binary to the other controllers. It succeeds once a majority
// of the voters hold it, so that it survives whatever the log survives.
func (s *server) spread(ctx context.Context, digest domain.Digest) (domain.Controllers, []domain.MemberID, error) {
	controllers, members, err := s.answeringMembers(ctx)
	if err != nil {
		return controllers, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout)
	defer cancel()
	holders, err := blobshare.Spread(ctx, s.Replica.Peers(), members, digest)
	if !heldByMajority(controllers.Membership, holders[digest]) {
		// The client tries again, since a controller may only be restarting.
		cause, _, _ := strings.Cut(cmp.Or(err, errors.New("the others are unreachable")).Error(), "\n")
		return controllers, nil, connect.NewError(connect.CodeUnavailable, errors.New("too few controllers took the file: "+cause))
	}
	return controllers, holders[digest], nil
}

func heldByMajority(membership domain.Membership, holders []domain.MemberID) bool {
	holding := slices.DeleteFunc(membership.Voters(), func(voter domain.MemberID) bool { return !slices.Contains(holders, voter) })
	return 2*len(holding) > len(membership.Voters())
}
