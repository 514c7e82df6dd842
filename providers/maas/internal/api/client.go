// Package api is a small client for version 2.0 of the MAAS API.
//
// It sends each request once. Whether a request may be repeated depends on
// what it could already have done, which only the caller knows.
package api

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// SignatureLifetime is how long MAAS accepts a signed request.
	SignatureLifetime = 300 * time.Second
	// MaxInFlight keeps one client from occupying all of a region's workers.
	MaxInFlight = 8

	connectTimeout = 10 * time.Second
	maxErrorBytes  = 64 << 10
)

// Key is a MAAS API key.
type Key struct{ consumer, token, secret string }

// ParseKey reads a key as MAAS prints it. Its error does not quote the text.
func ParseKey(text string) (Key, error) {
	parts := strings.Split(strings.TrimSpace(text), ":")
	if len(parts) != 3 || parts[0] == "" || parts[1] == "" || parts[2] == "" {
		return Key{}, errors.New("a MAAS API key has three parts, as in consumer:token:secret")
	}
	return Key{consumer: parts[0], token: parts[1], secret: parts[2]}, nil
}

func (k Key) authorization(now time.Time) string {
	return fmt.Sprintf(`OAuth oauth_version="1.0", oauth_signature_method="PLAINTEXT", `+
		`oauth_consumer_key="%s", oauth_token="%s", oauth_signature="%%26%s", oauth_nonce="%s", oauth_timestamp="%d"`,
		url.QueryEscape(k.consumer), url.QueryEscape(k.token), url.QueryEscape(k.secret), rand.Text(), now.Unix())
}

// Client calls one MAAS as one user.
type Client struct {
	root  string
	key   Key
	http  *http.Client
	slots chan struct{}
	// oddNodes has the flaws that have been logged.
	oddNodes sync.Map
}

// NewClient accepts an endpoint with or without /MAAS and /api/2.0.
func NewClient(endpoint string, key Key, tlsConfig *tls.Config) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(endpoint))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" ||
		u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		// Not quoted: it may hold a password.
		return nil, errors.New("the endpoint must look like http://host:5240/MAAS")
	}
	path := strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/api/2.0")
	if path == "" {
		path = "/MAAS"
	}
	return &Client{
		root:  u.Scheme + "://" + u.Host + path,
		key:   key,
		slots: make(chan struct{}, MaxInFlight),
		http: &http.Client{
			// A redirect would carry the key elsewhere, and turn a POST into a GET.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{
				Proxy:               http.ProxyFromEnvironment,
				DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
				TLSClientConfig:     tlsConfig,
				TLSHandshakeTimeout: connectTimeout,
				// When a reused connection breaks, net/http replays a GET with
				// its spent nonce, and leaves a POST's outcome unknown.
				DisableKeepAlives: true,
			},
		},
	}, nil
}

// Endpoint is the address of MAAS, for messages.
func (c *Client) Endpoint() string { return c.root }

type request struct {
	method    string
	path      string
	query     url.Values
	form      url.Values
	anonymous bool
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return call[T](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var reply T
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return reply, &NoReplyError{Err: ctx.Err()}
	}
	resp, err := c.send(ctx, r)
	if err != nil {
		return reply, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return reply, c.refusal(r, resp)
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return reply, c.noReply(r, err, true)
	}
	// A null would pass for an empty list, which says that every node is gone.
	if json.Unmarshal(body, &reply) != nil || strings.TrimSpace(string(body)) == "null" {
		return reply, fmt.Errorf("%s: %w", r.path, ErrNotMAAS)
	}
	return reply, nil
}

func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	target := c.root + "/api/2.0/" + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), r.method, target, strings.NewReader(r.form.Encode()))
	if err != nil {
		return nil, c.noReply(r, err, false)
	}
	req.Header.Set("Accept", "application/json")
	if r.method == http.MethodPost {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	// The signature bounds how late a request can land, so none is made for a
	// caller that has given up. After a pause, the deadline can have passed
	// before the context notices.
	now := time.Now()
	if err := ctx.Err(); err != nil {
		return nil, &NoReplyError{Err: err}
	}
	if deadline, ok := ctx.Deadline(); ok && !now.Before(deadline) {
		return nil, &NoReplyError{Err: context.DeadlineExceeded}
	}
	if !r.anonymous {
		req.Header.Set("Authorization", c.key.authorization(now))
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.noReply(r, err, connected.Load())
	}
	return resp, nil
}
