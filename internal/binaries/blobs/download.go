package blobs

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/core/domain"
)

// CharmListPath is where a controller's agent gets the digests of the charms and resources in use, as JSON.
const CharmListPath = URLPath + "charms"

// ErrBusy means that the controller is serving as many downloads as it will.
var ErrBusy = errors.New("the controller is busy with other downloads")

// Download fetches a file from whichever controller has it.
func (d Dir) Download(ctx context.Context, client *api.Client, digest domain.Digest) error {
	return get(ctx, client, URLPath+string(digest), func(body io.Reader) error { return d.Put(digest, body) })
}

// DownloadCharms fetches, for a controller, each charm and resource in use that the folder lacks.
func (d Dir) DownloadCharms(ctx context.Context, client *api.Client) error {
	var listed []string
	err := get(ctx, client, CharmListPath, func(body io.Reader) error { return json.NewDecoder(body).Decode(&listed) })
	if errors.Is(err, errors.NotFound) {
		// Release 0.1.0 has no list, and no charms.
		return nil
	}
	for _, text := range listed {
		digest, failure := domain.ParseDigest(text)
		if failure == nil && !d.Has(digest) {
			failure = get(ctx, client, URLPath+text, func(body io.Reader) error { return d.PutNamed(digest, body) })
		}
		if failure != nil {
			err = errors.Annotatef(failure, "fetching %s", text)
		}
	}
	return err
}

func get(ctx context.Context, client *api.Client, path string, take func(body io.Reader) error) error {
	response, err := client.Get(ctx, path)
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
	return errors.Trace(take(response.Body))
}
