package blobs

import (
	"context"
	"net/http"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/core/domain"
)

// ErrBusy means that the controller is serving as many downloads as it will.
var ErrBusy = errors.New("the controller is busy with other downloads")

// Download fetches a binary from whichever controller has it.
func (d Dir) Download(ctx context.Context, client *api.Client, digest domain.Digest) error {
	response, err := client.Get(ctx, URLPath+string(digest))
	if err != nil {
		return errors.Trace(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusTooManyRequests {
		return ErrBusy
	}
	if err := api.ResponseError(response); err != nil {
		return err
	}
	return errors.Trace(d.Put(digest, response.Body))
}
