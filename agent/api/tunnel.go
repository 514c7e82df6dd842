package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
)

// largestChunk is well inside what a controller accepts in a message.
const largestChunk = 64 << 10

// Tunnel connects through a controller to a machine's SSH port. The connection
// lasts until it is closed or ctx ends, and does not outlive that controller.
func (c *Client) Tunnel(ctx context.Context, model, machine string) (io.ReadWriteCloser, error) {
	// An ordinary call soon finds a controller that answers, which then comes first.
	_, err := c.SSH().GetSSHTarget(ctx, &musterv1.GetSSHTargetRequest{Model: model, Machine: machine})
	if err != nil {
		return nil, err
	}
	// The usual client holds a request whole, so that it can be sent again.
	direct := &http.Client{Transport: c.direct}
	for _, address := range c.book.order() {
		var opened *tunnel
		service := musterv1connect.NewSSHServiceClient(direct, "https://"+address, Options()...)
		if opened, err = openTunnel(ctx, service, &musterv1.TunnelRequest{Model: model, Machine: machine}); err == nil {
			return opened, nil
		}
		// Dialling a controller that is off ends at the dialler's own deadline.
		if ctx.Err() != nil || !apierror.Unanswered(err) {
			break
		}
	}
	return nil, err
}

type tunnel struct {
	stream *connect.BidiStreamForClientSimple[musterv1.TunnelRequest, musterv1.TunnelResponse]
	cancel context.CancelFunc
	unread []byte
	// readErr is set once there is no more to receive.
	readErr error
}

func openTunnel(ctx context.Context, service musterv1connect.SSHServiceClient, first *musterv1.TunnelRequest) (*tunnel, error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := service.Tunnel(ctx)
	if err == nil {
		// If sending meets the end of the call, receiving says why.
		if err = stream.Send(first); err == nil || errors.Is(err, io.EOF) {
			_, err = stream.Receive()
		}
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return &tunnel{stream: stream, cancel: cancel}, nil
}

func (t *tunnel) Read(into []byte) (int, error) {
	if len(t.unread) == 0 && t.readErr == nil {
		response, err := t.stream.Receive()
		if t.unread = response.GetData(); err == nil && len(t.unread) == 0 {
			err = t.finish()
		}
		if t.readErr = err; errors.Is(err, io.EOF) {
			t.readErr = io.EOF
		}
	}
	n := copy(into, t.unread)
	t.unread = t.unread[n:]
	return n, t.readErr
}

// finish ends the call, whose outcome tells a machine that hung up from a
// controller that cut the connection.
func (t *tunnel) finish() error {
	// If this fails, receiving says why.
	_ = t.stream.CloseRequest()
	_, err := t.stream.Receive()
	return cmp.Or(err, io.EOF)
}

func (t *tunnel) Write(data []byte) (sent int, _ error) {
	for chunk := range slices.Chunk(data, largestChunk) {
		if err := t.stream.Send(&musterv1.TunnelRequest{Data: chunk}); err != nil {
			return sent, err
		}
		sent += len(chunk)
	}
	return sent, nil
}

// Close interrupts a Read or a Write that is under way.
func (t *tunnel) Close() error {
	defer t.cancel()
	return t.stream.CloseRequest()
}
