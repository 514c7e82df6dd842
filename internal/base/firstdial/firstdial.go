// Package firstdial connects to a machine that has several addresses, of which
// any may be out of reach.
package firstdial

import (
	"context"
	stderrors "errors"
	"net"
	"sync"
	"time"

	"github.com/juju/errors"
)

const (
	timeout = 10 * time.Second
	// headStart is how long an address may be silent before the next is tried too.
	headStart = 300 * time.Millisecond
)

// TCP connects to the first of the addresses, each host:port, that answers, and
// says which that was.
func TCP(ctx context.Context, addresses []string) (conn net.Conn, address string, _ error) {
	if len(addresses) == 0 {
		return nil, "", errors.New("no address")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var dials sync.WaitGroup
	var first sync.Mutex
	failures := make([]error, len(addresses))
	for i, candidate := range addresses {
		ended := make(chan struct{})
		dials.Go(func() {
			defer close(ended)
			dialled, err := new(net.Dialer).DialContext(ctx, "tcp", candidate)
			first.Lock()
			defer first.Unlock()
			switch {
			case err != nil:
				failures[i] = err
			case conn != nil:
				_ = dialled.Close()
			default:
				conn, address = dialled, candidate
				cancel()
			}
		})
		select {
		case <-ended:
		case <-time.After(headStart):
		}
	}
	dials.Wait()
	if conn == nil {
		return nil, "", stderrors.Join(failures...)
	}
	return conn, address, nil
}
