package apiserver

import (
	"context"
	"io"
	"net"
	"sync"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/firstdial"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const tunnelChunk = 32 << 10

// Tunnel leads only to the SSH port of a machine that the cluster has.
func (s *server) Tunnel(ctx context.Context, stream *connect.BidiStream[musterv1.TunnelRequest, musterv1.TunnelResponse]) error {
	request, err := stream.Receive()
	if errors.Is(err, io.EOF) {
		return s.apiError(domain.NotValidf("no machine given"))
	} else if err != nil {
		return err
	}
	l, err := s.reachableLogin(ctx, request.GetModel(), request.GetMachine())
	if err != nil {
		return s.apiError(err)
	}
	if err := s.audit(ctx, store.Deed{Action: "ssh", Model: l.machine.Model, Machines: []domain.MachineID{l.machine.ID}}); err != nil {
		return s.apiError(err)
	}
	conn, _, err := firstdial.TCP(ctx, l.addresses)
	if err != nil {
		return s.apiError(domain.Conflictf("the controller cannot reach machine %s: %v", l.machine.ID, err))
	}
	var downstream sync.WaitGroup
	defer downstream.Wait()
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := stream.Send(&musterv1.TunnelResponse{}); err != nil {
		return err
	}
	downstream.Go(func() { sendFrom(conn, stream) })
	for {
		request, err := stream.Receive()
		if ended := s.whyEnded(ctx); ended != nil {
			return s.apiError(ended)
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// If the machine has hung up, sendFrom says so.
		_, _ = conn.Write(request.GetData())
	}
}

// sendFrom ends with an empty message, on which the client hangs up. The call
// cannot end from this side, since nothing interrupts its wait to receive.
func sendFrom(conn net.Conn, stream *connect.BidiStream[musterv1.TunnelRequest, musterv1.TunnelResponse]) {
	chunk := make([]byte, tunnelChunk)
	for {
		// A TCP connection yields nothing only at its end.
		n, _ := conn.Read(chunk)
		if err := stream.Send(&musterv1.TunnelResponse{Data: chunk[:n]}); err != nil || n == 0 {
			return
		}
	}
}
