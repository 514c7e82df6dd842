package hookrun

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/machine/hooktool"
	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
)

// acceptPause follows a failure to accept a call, as when the agent has too many open files.
const acceptPause = 100 * time.Millisecond

// toolSocket answers the tools of one hook.
//
// Its address is abstract, so the length of the data folder's path does not matter, and nothing is left
// behind. Any user can see such an address and connect, so a caller must be the agent's user and know the context id.
type toolSocket struct {
	address, contextID string
	tools              *hooktool.Context
	stop               context.CancelFunc
	calls              sync.WaitGroup
}

func serve(ctx context.Context, clk clock.Clock, request Request, tools *hooktool.Context) (*toolSocket, error) {
	s := &toolSocket{
		address:   "@muster-hook-" + rand.Text(),
		contextID: fmt.Sprintf("%s-%s-%s", request.Assignment.Unit.Key.Name, request.Hook.Name(), rand.Text()),
		tools:     tools,
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.address})
	if err != nil {
		return nil, err
	}
	// Calls end only once the hook is dead. One that failed sooner could send the hook down a path of its own.
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.calls.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	s.calls.Go(func() {
		for ctx.Err() == nil {
			if conn, err := listener.AcceptUnix(); err != nil {
				_ = loop.Pause(ctx, clk, acceptPause, nil)
			} else {
				s.calls.Go(func() { s.answer(ctx, conn) })
			}
		}
	})
	return s, nil
}

// close ends the calls that are under way, and waits for them.
func (s *toolSocket) close() {
	s.stop()
	s.calls.Wait()
}

// answer serves one run of one tool. A tool that has gone needs no answer, so errors in sending are dropped.
func (s *toolSocket) answer(ctx context.Context, conn *net.UnixConn) {
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if !fromOwnUser(conn) {
		return
	}
	call, err := wire.Receive(conn)
	if err != nil || call.Kind != wire.Call || len(call.Fields) < 2 {
		return
	}
	contextID, name, args := call.Fields[0], call.Fields[1], call.Fields[2:]
	var reply hooktool.Reply
	if subtle.ConstantTimeCompare([]byte(contextID), []byte(s.contextID)) == 1 {
		reply = s.tools.Call(ctx, name, args, toolFiles{conn})
	} else {
		reply = hooktool.Failure(errors.Errorf("%s is not that of the running hook", wire.ContextVariable))
	}
	_ = wire.Send(conn, wire.Exit, string([]byte{reply.ExitCode}), reply.Stdout, reply.Stderr)
}

func fromOwnUser(conn *net.UnixConn) (own bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
			own = err == nil && int(peer.Uid) == os.Geteuid()
		})
	}
	return own
}

// toolFiles has the tool's own process read and write files.
type toolFiles struct{ conn net.Conn }

// Read implements hooktool.Files.
func (f toolFiles) Read(path string) ([]byte, error) {
	content, err := f.ask(wire.Read, path)
	if len(content) > wire.MaxFile {
		return nil, errors.Errorf("the input %q is larger than %d MiB, which is the limit", path, wire.MaxFile>>20)
	}
	return []byte(content), err
}

// Write implements hooktool.Files.
func (f toolFiles) Write(path, content string) error {
	_, err := f.ask(wire.Write, path, content)
	return err
}

func (f toolFiles) ask(kind wire.Kind, fields ...string) (string, error) {
	if err := wire.Send(f.conn, kind, fields...); err != nil {
		return "", err
	}
	answer, err := wire.Receive(f.conn)
	if err == nil && answer.Kind != wire.Done {
		return "", errors.New(answer.Field(0))
	}
	return answer.Field(0), err
}
