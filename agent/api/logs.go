package api

import (
	"net/http"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
)

// Logs reads agents' logs.
func (c *Client) Logs() musterv1connect.LogServiceClient {
	return musterv1connect.NewLogServiceClient(c.http, BaseURL, Options()...)
}

// LogSink is Logs for an agent that sends its own. A call is tried once, on the
// controller that last answered, so that logs open no connection to another and
// move no agent. It is not itself logged.
func (c *Client) LogSink() musterv1connect.LogServiceClient {
	return musterv1connect.NewLogServiceClient(presentController{c}, BaseURL, Options()...)
}

// History reads the audit log and machines' past statuses.
func (c *Client) History() musterv1connect.HistoryServiceClient {
	return musterv1connect.NewHistoryServiceClient(c.http, BaseURL, Options()...)
}

type presentController struct{ client *Client }

func (p presentController) Do(request *http.Request) (*http.Response, error) {
	book := p.client.book
	book.mu.Lock()
	address, shunned := book.preferred, book.shunned(book.preferred)
	book.mu.Unlock()
	if address == "" || shunned {
		return nil, errors.New("not connected to a controller")
	}
	request = request.Clone(request.Context())
	request.URL.Host, request.Host = address, ServerName
	return p.client.direct().RoundTrip(request)
}
