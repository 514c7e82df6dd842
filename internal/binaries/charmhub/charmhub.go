// Package charmhub finds and downloads charms and their resources.
package charmhub

import (
	"bytes"
	"context"
	"encoding/json"
	stderrors "errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/net/http/httpproxy"

	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	dialTimeout = 15 * time.Second
	// silenceTimeout bounds a question, and a pause in a download. downloadTimeout bounds the whole of one.
	silenceTimeout, downloadTimeout = time.Minute, 2 * time.Hour
	maxAnswerSize                   = 8 << 20
)

// Client talks to one Charmhub. It keeps no connection between calls.
type Client struct {
	url   string
	http  *http.Client
	clock clock.Clock
}

// New returns a client of the Charmhub at a URL. Loopback is never reached through the proxy.
func New(hubURL string, proxy config.Proxy, clk clock.Clock) *Client {
	proxyFor := (&httpproxy.Config{HTTPProxy: proxy.HTTP, HTTPSProxy: proxy.HTTPS, NoProxy: proxy.NoProxy}).ProxyFunc()
	return &Client{url: strings.TrimSuffix(hubURL, "/") + "/v2/charms", clock: clk, http: &http.Client{Transport: &http.Transport{
		Proxy:               func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) },
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: dialTimeout,
		DisableKeepAlives:   true,
		// A checksum is of the bytes as they are sent.
		DisableCompression: true,
	}}}
}

// File is something that Charmhub offers to download.
type File struct {
	URL    string        `json:"url"`
	Size   int64         `json:"size"`
	SHA256 domain.Digest `json:"hash-sha-256"`
}

// check must pass before the digest is used as a file's name.
func (f File) check(limit int64) error {
	if _, err := domain.ParseDigest(string(f.SHA256)); err != nil || f.URL == "" || f.Size < 0 {
		return errors.New("Charmhub gave no usable address, size and checksum for it")
	}
	if f.Size > limit {
		return errors.Errorf("it has %d MiB, and the limit is %d GiB", f.Size>>20, limit>>30)
	}
	return nil
}

// Download stores a file, unless it has the wrong size or checksum.
func (c *Client) Download(ctx context.Context, file File, into blobs.Dir) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	silence := c.clock.AfterFunc(silenceTimeout, func() { giveUp(errors.Errorf("nothing arrived for %s", silenceTimeout)) })
	defer silence.Stop()
	response, err := c.send(ctx, http.MethodGet, file.URL, nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return errors.Errorf("%s answered with HTTP status %d", response.Request.URL.Host, response.StatusCode)
	}
	return into.Put(file.SHA256, &download{body: response.Body, want: file.Size, silence: silence})
}

// download fails as soon as its size is known to be wrong.
type download struct {
	body      io.Reader
	got, want int64
	silence   clock.Timer
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.silence.Reset(silenceTimeout)
	switch d.got += int64(n); {
	case d.got > d.want:
		return 0, errors.Errorf("wrong size: got more than the %d bytes that Charmhub lists", d.want)
	case d.got < d.want && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)):
		return 0, errors.Errorf("wrong size: got %d bytes of the %d that Charmhub lists", d.got, d.want)
	}
	return n, err
}

func (c *Client) send(ctx context.Context, method, address string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the address is not a URL")
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json")
	}
	response, err := c.http.Do(request)
	// The whole URL may hold a token.
	if failed, ok := stderrors.AsType[*url.Error](err); ok {
		return nil, errors.Errorf("the controller cannot reach %s (%v); check charmhub-url and the proxies in model-config", request.URL.Host, failed.Err)
	}
	return response, err
}

// ask makes a call of the API: a GET if the question is nil, and otherwise a POST.
func ask[Answer any](ctx context.Context, c *Client, path string, question *refreshRequest) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, silenceTimeout)
	defer cancel()
	method, body := http.MethodGet, []byte(nil)
	if question != nil {
		method = http.MethodPost
		if body, err = json.Marshal(question); err != nil {
			return answer, err
		}
	}
	response, err := c.send(ctx, method, c.url+path, body)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerSize))
	if err != nil {
		return answer, errors.Annotate(err, "reading Charmhub's answer")
	}
	var failure struct {
		Errors []*refusal `json:"error-list"`
	}
	switch host := response.Request.URL.Host; {
	case json.Unmarshal(text, &failure) == nil && len(failure.Errors) > 0 && failure.Errors[0] != nil:
		return answer, failure.Errors[0]
	case response.StatusCode != http.StatusOK:
		return answer, errors.Errorf("%s answered with HTTP status %d; try again, or check charmhub-url and the proxies in model-config", host, response.StatusCode)
	case json.Unmarshal(text, &answer) != nil:
		return answer, errors.Errorf("%s does not answer as Charmhub does; check charmhub-url in model-config", host)
	}
	return answer, nil
}
