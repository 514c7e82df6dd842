package api

import (
	"cmp"
	"context"
	stderrors "errors"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/juju/clock"
	"github.com/juju/errors"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/blobshare"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// BinaryService serves binaries to machines, and copies uploaded ones to the other controllers.
type BinaryService struct {
	Store   *store.Store
	Replica interface {
		Syncer
		Members
	}
	Blobs     blobs.Dir
	Downloads admission.DownloadLimiter
	Clock     clock.Clock
}

// ServeUpload takes a program of a release. It is deleted unless an upgrade names it.
func (s *BinaryService) ServeUpload(w http.ResponseWriter, request *http.Request) error {
	digest, err := domain.ParseDigest(strings.TrimPrefix(request.URL.Path, agentapi.UploadPath))
	if err == nil {
		err = receive(s.Blobs, digest, http.MaxBytesReader(w, request.Body, agentapi.MaxPluginSize))
	}
	if err == nil {
		_, _, err = s.spread(request.Context(), digest)
	}
	return err
}

func receive(into blobs.Dir, digest domain.Digest, content io.Reader) error {
	return receiveAtMost(into, digest, content, domain.NotValidf("the file is larger than the %d MiB that a plugin may be", agentapi.MaxPluginSize>>20))
}

// receiveAtMost stores an upload that an [http.MaxBytesReader] bounds.
func receiveAtMost(into blobs.Dir, digest domain.Digest, content io.Reader, tooLarge error) error {
	err := into.Put(digest, content)
	if _, tooBig := stderrors.AsType[*http.MaxBytesError](err); tooBig {
		return tooLarge
	} else if _, fromDisk := stderrors.AsType[*fs.PathError](err); fromDisk {
		return err
	}
	return invalid(err)
}

// spread copies a binary to the other controllers. It succeeds once a majority
// of the voters hold it, so that it survives whatever the log survives.
func (s *BinaryService) spread(ctx context.Context, digest domain.Digest) (domain.Controllers, []domain.MemberID, error) {
	controllers, members, err := s.answeringMembers(ctx)
	if err != nil {
		return controllers, nil, err
	}
	holders, err := blobshare.Spread(ctx, s.Replica.Peers(), members, digest)
	if !onMajority(controllers.Membership, holders) {
		// The client tries again, since a controller may only be restarting.
		cause, _, _ := strings.Cut(cmp.Or(err, errors.New("the others are unreachable")).Error(), "\n")
		return controllers, nil, apierror.New(apierror.Unavailable, "too few controllers took the file: %s", cause)
	}
	return controllers, holders, nil
}

// survey finds which controllers have each binary. One that does not answer counts as having none.
func (s *BinaryService) survey(ctx context.Context, binaries []domain.Binary) (domain.Controllers, blobshare.Holders, error) {
	controllers, members, err := s.answeringMembers(ctx)
	if err != nil {
		return controllers, nil, err
	}
	return controllers, blobshare.Survey(ctx, s.Replica.Peers(), members, lists.Map(binaries, digestOf)), nil
}

func digestOf(binary domain.Binary) domain.Digest { return binary.SHA256 }

// answeringMembers returns the members of raft that are not known to be down.
func (s *BinaryService) answeringMembers(ctx context.Context) (controllers domain.Controllers, members []domain.MemberID, err error) {
	unreachable, err := s.Replica.Unreachable(ctx)
	if err != nil {
		return controllers, nil, err
	}
	controllers, err = store.Read(ctx, s.Store, store.Reader.Controllers)
	members = slices.DeleteFunc(controllers.Membership.IDs(), func(member domain.MemberID) bool { return slices.Contains(unreachable, member) })
	return controllers, members, err
}

func onMajority(membership domain.Membership, holders []domain.MemberID) bool {
	holding := slices.DeleteFunc(membership.Voters(), func(voter domain.MemberID) bool { return !slices.Contains(holders, voter) })
	return 2*len(holding) > len(membership.Voters())
}
