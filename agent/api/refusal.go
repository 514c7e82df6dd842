package api

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	stderrors "errors"
	"io"
	"maps"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
)

const (
	streamContentType = "application/connect+"
	// endOfStream flags the last message of a Connect stream, which holds its error.
	endOfStream = 2
	// largestRefusal bounds how much of an error's body is read.
	largestRefusal = 64 << 10
)

// refusal is the body of a response that is not "200 OK".
type refusal struct {
	Code    connect.Code `json:"code"`
	Message string       `json:"message"`
}

func readRefusal(response *http.Response) refusal {
	var body refusal
	if err := json.NewDecoder(io.LimitReader(response.Body, largestRefusal)).Decode(&body); err == nil && body.Code != 0 {
		return body
	}
	body = refusal{Code: connect.CodeUnknown, Message: "the controller answered " + response.Status}
	if response.StatusCode == http.StatusServiceUnavailable {
		body.Code = connect.CodeUnavailable
	}
	return body
}

// ResponseError returns nil if a request made through [Client.HTTPClient]
// succeeded. Otherwise it reads the body, and returns the controller's reason
// as a [connect.Error], as from any service.
func ResponseError(response *http.Response) error {
	if response.StatusCode == http.StatusOK {
		return nil
	}
	body := readRefusal(response)
	failure := connect.NewError(body.Code, errors.New(body.Message))
	maps.Copy(failure.Meta(), response.Header)
	return apierror.Decode(failure)
}

// streamRefusals keeps the reason why a stream was refused. A controller that
// cannot serve a stream answers 503, so that the client tries another. Connect
// reads a stream's error only from its last message, so it is moved there.
type streamRefusals struct{ next http.RoundTripper }

func (s streamRefusals) RoundTrip(request *http.Request) (*http.Response, error) {
	contentType := request.Header.Get("Content-Type")
	response, err := s.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusServiceUnavailable || !strings.HasPrefix(contentType, streamContentType) {
		return response, err
	}
	last, err := json.Marshal(map[string]refusal{"error": readRefusal(response)})
	if err := stderrors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	body := append(binary.BigEndian.AppendUint32([]byte{endOfStream}, uint32(len(last))), last...)
	response.StatusCode, response.Status = http.StatusOK, "200 OK"
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response.Header.Set("Content-Type", contentType)
	response.Header.Del("Content-Length")
	return response, nil
}
