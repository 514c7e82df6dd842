package api

import (
	"context"
	"io"

	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
)

// UploadPath, followed by the file's SHA-256, is where a release's program is PUT.
const UploadPath = "/uploads/"

// Upgrades moves the cluster from one release to another.
func (c *Client) Upgrades() musterv1connect.UpgradeServiceClient {
	return musterv1connect.NewUpgradeServiceClient(c.http, BaseURL, Options()...)
}

// Upload sends a program that has the given SHA-256, for an upgrade to name. When
// it returns, a majority of the controllers hold the file.
func (c *Client) Upload(ctx context.Context, file io.ReaderAt, size int64, sha256 string) error {
	_, err := c.put(ctx, UploadPath+sha256, file, size)
	return err
}
