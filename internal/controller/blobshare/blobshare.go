// Package blobshare copies a file between controllers before the log names
// it, and says which of them hold and run what. Once the log does name it, any that
// missed it fetch it: a binary through the API, and a charm or a resource with Fetch.
package blobshare

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// pieceSize is small enough not to hold up the other calls between two controllers.
const pieceSize = 512 << 10

type piece struct {
	Digest domain.Digest `json:"digest"`
	Offset int64         `json:"offset"`
}

// Each of the first two answers with those of the digests that the callee holds.
const (
	holdsMethod peer.Method[[]domain.Digest, []domain.Digest] = "/binaries/holds"
	// pullMethod has the callee read from the caller what it lacks.
	pullMethod peer.Method[[]domain.Digest, []domain.Digest] = "/binaries/pull"
	readMethod peer.Method[piece, []byte]                    = "/binaries/read"
)

const (
	describeMethod peer.Method[domain.Digest, plugins.Description] = "/binaries/describe"
	runningMethod  peer.Method[struct{}, string]                   = "/binaries/running"
)

const (
	surveyTimeout = 10 * time.Second
	// spreadTimeout allows for the largest resource. A transfer that stalls ends after pieceTimeout.
	spreadTimeout   = time.Hour
	pieceTimeout    = time.Minute
	describeTimeout = time.Minute
	runningTimeout  = 5 * time.Second
)

// Serve answers other controllers from a folder, until stop is called.
func Serve(peers *peer.Network, dir blobs.Dir) (stop func()) {
	lacks := func(digest domain.Digest) bool {
		_, err := domain.ParseDigest(string(digest))
		return err != nil || !dir.Has(digest)
	}
	return peer.Together(
		peer.Serve(peers, holdsMethod, func(_ context.Context, _ domain.MemberID, digests []domain.Digest) ([]domain.Digest, error) {
			return slices.DeleteFunc(slices.Clone(digests), lacks), nil
		}),
		peer.Serve(peers, pullMethod, func(ctx context.Context, from domain.MemberID, digests []domain.Digest) ([]domain.Digest, error) {
			for _, digest := range digests {
				_, err := domain.ParseDigest(string(digest))
				if err == nil && dir.Touch(digest) != nil {
					err = dir.Put(digest, &peerReader{ctx: ctx, peers: peers, from: from, next: piece{Digest: digest}})
				}
				if err != nil {
					return nil, err
				}
			}
			return digests, nil
		}),
		peer.Serve(peers, describeMethod, func(ctx context.Context, _ domain.MemberID, digest domain.Digest) (plugins.Description, error) {
			if lacks(digest) {
				return plugins.Description{}, errors.New("no such binary")
			}
			return pluginhost.Describe(ctx, dir.Path(digest), string(digest))
		}),
		peer.Serve(peers, runningMethod, func(context.Context, domain.MemberID, struct{}) (string, error) {
			return version.Number, nil
		}),
		peer.Serve(peers, readMethod, func(_ context.Context, _ domain.MemberID, wanted piece) ([]byte, error) {
			if lacks(wanted.Digest) {
				return nil, errors.New("no such binary")
			}
			file, err := os.Open(dir.Path(wanted.Digest))
			if err != nil {
				return nil, err
			}
			defer func() { _ = file.Close() }()
			return io.ReadAll(io.NewSectionReader(file, wanted.Offset, pieceSize))
		}),
	)
}

type peerReader struct {
	ctx    context.Context
	peers  *peer.Network
	from   domain.MemberID
	next   piece
	unread []byte
}

func (r *peerReader) Read(p []byte) (n int, err error) {
	if len(r.unread) == 0 {
		ctx, cancel := context.WithTimeout(r.ctx, pieceTimeout)
		defer cancel()
		if r.unread, err = peer.Call(ctx, r.peers, r.from, readMethod, r.next); err != nil {
			return 0, err
		}
		if len(r.unread) == 0 {
			return 0, io.EOF
		}
		r.next.Offset += int64(len(r.unread))
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Holders lists, for each binary, the members that are known to hold it.
type Holders map[domain.Digest][]domain.MemberID

// Survey asks the members which of some binaries they hold. One that does not answer
// in time counts as having none.
func Survey(ctx context.Context, peers *peer.Network, members []domain.MemberID, digests []domain.Digest) Holders {
	answers := peer.AskWithin(ctx, surveyTimeout, members, holdsMethod.With(peers, digests))
	holders := Holders{}
	for _, digest := range digests {
		holders[digest] = holdersOf(digest, members, answers)
	}
	return holders
}

// Spread copies a binary from this controller to the members, and returns those that
// took it. The error is about the rest.
func Spread(ctx context.Context, peers *peer.Network, members []domain.MemberID, digest domain.Digest) ([]domain.MemberID, error) {
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout)
	defer cancel()
	answers, err := peer.AskAll(ctx, members, pullMethod.With(peers, []domain.Digest{digest})).Collect()
	return holdersOf(digest, members, answers), err
}

func holdersOf(digest domain.Digest, members []domain.MemberID, answers map[domain.MemberID][]domain.Digest) []domain.MemberID {
	return lists.Filter(members, func(member domain.MemberID) bool { return slices.Contains(answers[member], digest) })
}

// Describe has the first of some members that can run a plugin say what it is.
func Describe(ctx context.Context, peers *peer.Network, members []domain.MemberID, digest domain.Digest) (description plugins.Description, err error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	err = errors.New("there is none")
	for _, member := range members {
		if description, err = peer.Call(ctx, peers, member, describeMethod, digest); err == nil {
			break
		}
	}
	return description, err
}

// Running asks a member which release it is at this moment. The state does not
// know of one that is on trial.
func Running(ctx context.Context, peers *peer.Network, member domain.MemberID) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, runningTimeout)
	defer cancel()
	return peer.Call(ctx, peers, member, runningMethod, struct{}{})
}
