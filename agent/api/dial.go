package api

import (
	"context"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
)

// dialTrace tells whether a request is still waiting for its connection.
type dialTrace struct {
	asked     atomic.Bool
	connected chan struct{}
}

func traceDial(ctx context.Context) (context.Context, *dialTrace) {
	d := &dialTrace{connected: make(chan struct{})}
	noteConnected := sync.OnceFunc(func() { close(d.connected) })
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { d.asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { noteConnected() },
	}), d
}

func (d *dialTrace) underWay() bool {
	select {
	case <-d.connected:
		return false
	default:
		return d.asked.Load()
	}
}

func (d *dialTrace) await(ctx context.Context) {
	if d.underWay() {
		select {
		case <-d.connected:
		case <-ctx.Done():
		}
	}
}
