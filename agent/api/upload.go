package api

import (
	"context"
	"io"
	"net/http"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// PluginPath, followed by the file's SHA-256, is where a plugin is PUT.
const PluginPath = "/plugins/"

// UploadPath, followed by the file's SHA-256, is where a release's program is PUT.
const UploadPath = "/uploads/"

// CharmPath, followed by the file's SHA-256, is where a charm or a resource is PUT.
const CharmPath = "/charms/"

// MaxPluginSize is the size of the largest plugin that a cluster takes.
const MaxPluginSize = 256 << 20

// AddPlugin uploads a plugin that has the given SHA-256. When it returns, a
// majority of the controllers hold the file, and the cluster uses it. A refusal
// is a [connect.Error], as from any service.
func (c *Client) AddPlugin(ctx context.Context, file io.ReaderAt, size int64, sha256 string) (*musterv1.AddPluginResponse, error) {
	body, err := put(ctx, c.http, PluginPath+sha256, file, size)
	if err != nil {
		return nil, err
	}
	added := &musterv1.AddPluginResponse{}
	return added, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, added)
}

// Upload sends a program that has the given SHA-256, for an upgrade to name. When
// it returns, a majority of the controllers hold the file.
func (c *Client) Upload(ctx context.Context, file io.ReaderAt, size int64, sha256 string) error {
	_, err := put(ctx, c.http, UploadPath+sha256, file, size)
	return err
}

// UploadCharm sends a charm's archive or a resource that has the given SHA-256, for Deploy
// or Refresh to name. When it returns, a majority of the controllers hold the file.
func (c *Client) UploadCharm(ctx context.Context, file io.ReaderAt, size int64, sha256 string) error {
	_, err := put(ctx, c.http, CharmPath+sha256, file, size)
	return err
}

// put sends a file, and returns the body of the answer.
func put(ctx context.Context, client *http.Client, path string, file io.ReaderAt, size int64) ([]byte, error) {
	open := func() io.ReadCloser { return io.NopCloser(io.NewSectionReader(file, 0, size)) }
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, BaseURL+path, open())
	if err != nil {
		return nil, err
	}
	request.ContentLength, request.GetBody = size, func() (io.ReadCloser, error) { return open(), nil }
	response, err := client.Do(request)
	if err != nil {
		return nil, apierror.Decode(connect.NewError(connect.CodeUnavailable, err))
	}
	defer func() { _ = response.Body.Close() }()
	if err := ResponseError(response); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, apierror.Decode(connect.NewError(connect.CodeUnavailable, err))
	}
	return body, nil
}
