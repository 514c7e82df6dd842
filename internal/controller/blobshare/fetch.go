package blobshare

import (
	"context"
	"io"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/core/domain"
)

// ErrNoHolder means that no controller which answers has a file.
var ErrNoHolder = errors.New("no controller that answers has the file")

// Fetch reads a file from each of its holders in turn, until put accepts what one sent.
func Fetch(ctx context.Context, peers *peer.Network, holders []domain.MemberID, digest domain.Digest, put func(domain.Digest, io.Reader) error) error {
	err := ErrNoHolder
	for _, holder := range holders {
		if err = put(digest, &peerReader{ctx: ctx, peers: peers, from: holder, next: piece{Digest: digest}}); err == nil {
			break
		}
	}
	return err
}
