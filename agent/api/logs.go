package api

import (
	"net/http"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
)

// LogSink is Logs for an agent that sends its own. A call is tried once, on the
// controller that last answered, so that sending logs never opens a connection or
// moves the agent to another controller. The call is not itself logged.
func (c *Client) LogSink() musterv1connect.LogServiceClient {
	return musterv1connect.NewLogServiceClient(lastController{c}, BaseURL, Options()...)
}

type lastController struct{ client *Client }

func (p lastController) Do(request *http.Request) (*http.Response, error) {
	book := p.client.book
	book.mu.Lock()
	address, avoided := book.preferred, book.failedRecently(book.preferred)
	book.mu.Unlock()
	if address == "" || avoided {
		return nil, errors.New("not connected to a controller")
	}
	request = request.Clone(request.Context())
	request.URL.Host, request.Host = address, ServerName
	return p.client.direct.RoundTrip(request)
}
