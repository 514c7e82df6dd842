package blobs

import (
	"context"
	"fmt"
	"net/http"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/domain"
)

// Download fetches a binary from whichever controller has it.
func (d Dir) Download(ctx context.Context, client *api.Client, digest domain.Digest) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.BaseURL+URLPath+string(digest), nil)
	if err != nil {
		return err
	}
	response, err := client.HTTPClient().Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the controllers answered %s", response.Status)
	}
	return d.Put(digest, response.Body)
}
