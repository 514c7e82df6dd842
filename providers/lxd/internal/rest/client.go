// Package rest is a small client for the REST API of LXD and Incus. Its errors
// carry the kinds of package plugins.
package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/muster-ha/muster/plugins"
)

// Product is LXD or Incus.
type Product struct {
	Name string
	// Command is its command-line client.
	Command string
}

// The products.
var (
	LXD   = Product{Name: "LXD", Command: "lxc"}
	Incus = Product{Name: "Incus", Command: "incus"}
)

// Client talks to one server or cluster.
type Client struct {
	// Product is LXD until the caller learns otherwise, from Server.Product.
	Product Product

	http *http.Client
	base string
}

// Error is a refusal by LXD.
type Error struct {
	// Status is the HTTP status, or zero if a background operation failed.
	Status  int
	Message string

	product string
}

func (e *Error) Error() string {
	return e.product + ": " + strings.Join(strings.Fields(e.Message), " ")
}

// HasStatus reports whether LXD answered with the given HTTP status.
func HasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status == status
}

// OperationFailed reports whether a background operation ended, and failed.
func OperationFailed(err error) bool { return HasStatus(err, 0) }

// Path is the URL of a resource in a project; "" is the default project.
func Path(project string, elements ...string) Resource {
	resource := Resource{path: "/1.0"}
	for _, element := range elements {
		resource.path += "/" + url.PathEscape(element)
	}
	if project == "" {
		return resource
	}
	return resource.With("project", project)
}

// Resource is a path and a query.
type Resource struct{ path, query string }

// With adds a query parameter.
func (r Resource) With(key, value string) Resource {
	if r.query != "" {
		r.query += "&"
	}
	r.query += key + "=" + url.QueryEscape(value)
	return r
}

// Expanded asks for objects in place of their URLs.
func (r Resource) Expanded() Resource { return r.With("recursion", "1") }

// Location is what the URL of a resource says. Project is "" for the default project.
type Location struct{ Project, Collection, Name string }

// ParseLink reads a URL such as /1.0/instances/NAME?project=PROJECT, and ignores
// any further elements of its path.
func ParseLink(link string) Location {
	parsed, err := url.Parse(link)
	if err != nil {
		return Location{}
	}
	collection, below, _ := strings.Cut(strings.TrimPrefix(parsed.Path, "/1.0/"), "/")
	name, _, _ := strings.Cut(below, "/")
	return Location{Project: parsed.Query().Get("project"), Collection: collection, Name: name}
}

// ETag is the version of a resource.
type ETag string

type envelope struct {
	Type     string          `json:"type"`
	Error    string          `json:"error"`
	Metadata json.RawMessage `json:"metadata"`
}

// Get reads a resource.
func Get[T any](ctx context.Context, c *Client, resource Resource) (T, error) {
	value, _, err := GetVersion[T](ctx, c, resource)
	return value, err
}

// GetVersion reads a resource and its version, for Patch.
func GetVersion[T any](ctx context.Context, c *Client, resource Resource) (T, ETag, error) {
	var value T
	answer, etag, err := c.call(ctx, http.MethodGet, resource, nil, nil)
	if err != nil {
		return value, "", err
	}
	if err := json.Unmarshal(answer.Metadata, &value); err != nil {
		return value, "", fmt.Errorf("reading %s's answer for %s: %w", c.Product.Name, resource.path, err)
	}
	return value, etag, nil
}

// Change sends a request, and waits for the operation that it starts, if any.
func (c *Client) Change(ctx context.Context, method string, resource Resource, body any) (Operation, error) {
	return c.change(ctx, method, resource, http.Header{}, body)
}

// Patch merges a change into a resource. It fails with status 412 if the
// resource is no longer at the given version.
func (c *Client) Patch(ctx context.Context, resource Resource, version ETag, body any) error {
	_, err := c.change(ctx, http.MethodPatch, resource, http.Header{"If-Match": {string(version)}}, body)
	return err
}

func (c *Client) change(ctx context.Context, method string, resource Resource, header http.Header, body any) (Operation, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return Operation{}, err
	}
	header.Set("Content-Type", "application/json")
	answer, _, err := c.call(ctx, method, resource, header, bytes.NewReader(encoded))
	if err != nil || answer.Type != "async" {
		return Operation{}, err
	}
	var started Operation
	if err := json.Unmarshal(answer.Metadata, &started); err != nil {
		return Operation{}, fmt.Errorf("reading %s's operation for %s: %w", c.Product.Name, resource.path, err)
	}
	return c.Wait(ctx, started.ID)
}

// PushFile writes a file in an instance, for root.
func (c *Client) PushFile(ctx context.Context, resource Resource, mode fs.FileMode, content io.Reader) error {
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	// Each product reads only the headers that bear its own name.
	for key, value := range map[string]string{"type": "file", "uid": "0", "gid": "0", "mode": fmt.Sprintf("%04o", mode.Perm())} {
		header.Set("X-"+c.Product.Name+"-"+key, value)
	}
	_, _, err := c.call(ctx, http.MethodPost, resource, header, content)
	return err
}

// Download reads at most limit bytes of raw content.
func (c *Client) Download(ctx context.Context, resource Resource, limit int64) ([]byte, error) {
	response, err := c.send(ctx, http.MethodGet, resource, nil, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return io.ReadAll(io.LimitReader(response.Body, limit))
}

func (c *Client) call(ctx context.Context, method string, resource Resource, header http.Header, body io.Reader) (envelope, ETag, error) {
	var answer envelope
	response, err := c.send(ctx, method, resource, header, body)
	if err != nil {
		return answer, "", err
	}
	defer func() { _ = response.Body.Close() }()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, "", fmt.Errorf("reading %s's answer for %s: %w", c.Product.Name, resource.path, err)
	}
	if answer.Type == "error" {
		// The status was sent before the outcome was known.
		return answer, "", &Error{Status: response.StatusCode, Message: answer.Error, product: c.Product.Name}
	}
	return answer, ETag(response.Header.Get("ETag")), nil
}

func (c *Client) send(ctx context.Context, method string, resource Resource, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+resource.path, body)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = resource.query
	if header != nil {
		request.Header = header
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", c.Product.Name, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	var answer envelope
	if json.NewDecoder(response.Body).Decode(&answer) != nil || answer.Type != "error" {
		// A proxy's 404 must not pass for proof that an instance is gone.
		return nil, fmt.Errorf("something other than %s answered %s for %s", c.Product.Name, response.Status, resource.path)
	}
	refusal := &Error{Status: response.StatusCode, Message: answer.Error, product: c.Product.Name}
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, plugins.Errorf(plugins.Unauthorised, "%w", refusal)
	default:
		return nil, refusal
	}
}
