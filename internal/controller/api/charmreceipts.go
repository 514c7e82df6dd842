package api

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// Every model's charms and resources are kept together, by SHA-256, and knowing that must not be
// enough to deploy another team's. So an upload leaves a receipt: a small file that only a controller
// can make. It reaches the other controllers, and expires, as the upload itself does.

func (s *CharmService) receiptFor(ctx context.Context, file domain.Digest) (content []byte, digest domain.Digest, _ error) {
	secrets, err := store.Read(ctx, s.Store, store.Reader.Secrets)
	content = pki.UploadReceipt(secrets, CallerOf(ctx).Credential, file)
	sum := sha256.Sum256(content)
	return content, domain.Digest(hex.EncodeToString(sum[:])), err
}

// leaveReceipt records that the caller has sent the whole of a file. A superuser needs none.
func (s *CharmService) leaveReceipt(ctx context.Context, file domain.Digest) error {
	if CallerOf(ctx).Access == domain.Superuser {
		return nil
	}
	content, receipt, err := s.receiptFor(ctx, file)
	if err == nil {
		err = s.Blobs.Put(receipt, bytes.NewReader(content))
	}
	if err == nil {
		_, _, err = s.Binaries.spread(ctx, receipt)
	}
	return err
}

// checkMayUse fails with blobshare.ErrNoHolder unless the model has a file already, or the caller
// uploaded it. So a file that is another's looks like one that does not exist.
func (s *CharmService) checkMayUse(ctx context.Context, model domain.ModelUUID, file domain.Digest) error {
	if CallerOf(ctx).Access == domain.Superuser {
		return nil
	}
	applications, err := store.Read(ctx, s.Store, func(r store.Reader) ([]domain.Application, error) { return r.Applications(model) })
	if err != nil || slices.ContainsFunc(applications, func(a domain.Application) bool { return slices.Contains(a.Charm.Files(), file) }) {
		return err
	}
	_, receipt, err := s.receiptFor(ctx, file)
	if err != nil {
		return err
	}
	_, err = s.hold(ctx, receipt)
	return err
}
