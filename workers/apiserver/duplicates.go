package apiserver

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"sync/atomic"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

// connection stands for the process of an agent that does not name its own, as
// those of release 0.1.0 do not. An agent keeps one connection to a controller.
type connection struct {
	id   string
	host string
	// refused is set while the agent on it is taken for a duplicate.
	refused atomic.Bool
}

type connectionKey struct{}

func withConnection(ctx context.Context, conn net.Conn) context.Context {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return context.WithValue(ctx, connectionKey{}, &connection{id: rand.Text(), host: host})
}

func connectionOf(ctx context.Context) *connection { return ctx.Value(connectionKey{}).(*connection) }

// processOf returns the agent process that made a call.
func processOf(ctx context.Context, header http.Header) api.AgentProcess {
	if process := api.AgentProcessOf(header); process.Run != "" {
		return process
	}
	conn := connectionOf(ctx)
	return api.AgentProcess{Run: conn.id, Refused: conn.refused.Load()}
}

// refuseDuplicates lets a refused agent do nothing but try to attach again, and
// replace an expired certificate in order to.
func (s *server) refuseDuplicates(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if err := checkNotRefused(request); err != nil {
			s.refuse(w, request, err)
			return
		}
		next.ServeHTTP(w, request)
	})
}

// checkNotRefused is apart from its handler, whose frame stays on the stack of every agent's stream.
func checkNotRefused(request *http.Request) error {
	who, _ := request.Context().Value(callerKey{}).(caller)
	if who.IsMachine() && !who.expired && request.URL.Path != v1.AgentServiceAttachProcedure && processOf(request.Context(), request.Header).Refused {
		return errDuplicate(who.Machine.ID)
	}
	return nil
}

// attaching returns the agent process that has called Attach.
func attaching(ctx context.Context) api.AgentProcess {
	call, _ := connect.CallInfoForHandlerContext(ctx)
	return processOf(ctx, call.RequestHeader())
}

// errDuplicate has the code by which an agent knows that it has been refused.
func errDuplicate(id domain.MachineID) error {
	return connect.NewError(connect.CodeAlreadyExists, errors.Errorf(
		"this agent is refused as a duplicate: another was running as machine %s first. If this data folder is a copy, stop its musterd. "+
			"To use it instead, stop the other, and then restart this one", id))
}

func errSuperseded(id domain.MachineID) error {
	return connect.NewError(connect.CodeAborted, errors.Errorf("another agent has attached as machine %s", id))
}

// attachment is what an agent holds for as long as it is attached.
type attachment struct {
	tickets <-chan *musterv1.Ticket
	// superseded closes if another process has taken the machine's identity.
	superseded <-chan struct{}
	leave      func()
}

// attachAgent counts the calling agent as attached, unless another process speaks for its machine.
func (s *server) attachAgent(ctx context.Context, assignment *musterv1.AttachResponse, stream *connect.ServerStream[musterv1.AttachResponse]) (attachment, error) {
	process := attaching(ctx)
	// The inbox comes first, since the stream may be probed as soon as the leader has admitted it.
	tickets, leaveInbox := s.errands.Inbox(callerOf(ctx).Machine, process.Run)
	admission, err := s.admitStream(ctx, process, assignment, stream)
	if err != nil {
		leaveInbox()
		return attachment{}, err
	}
	detach := admission.Detach
	return attachment{tickets: tickets, superseded: admission.Superseded, leave: func() { detach(); leaveInbox() }}, nil
}

// admitStream makes the agent's claim until the leader has admitted or refused it.
func (s *server) admitStream(ctx context.Context, process api.AgentProcess, assignment *musterv1.AttachResponse,
	stream *connect.ServerStream[musterv1.AttachResponse],
) (presence.Admission, error) {
	machine, conn := callerOf(ctx).Machine, connectionOf(ctx)
	claim := presence.Claim{Machine: machine, Process: process, Address: conn.host, Controller: assignment.GetController() != nil}
	for {
		admission, err := s.Presence.Attach(ctx, claim)
		if err != nil {
			return admission, s.apiError(err)
		}
		switch holder := admission.Holder; admission.Decision {
		case presence.Admit:
			conn.refused.Store(false)
			return admission, nil
		case presence.Wait:
			return admission, connect.NewError(connect.CodeAborted, errors.Errorf(
				"this data folder is a copy; it may attach once the agent that ran as machine %s before is seen to be down", machine.ID))
		case presence.Probe:
			if !s.errands.Probe(ctx, admission.Member, machine, holder.Run) {
				claim.Silent = append(claim.Silent, holder.Run)
				continue
			}
			conn.refused.Store(true)
			if process.Run == conn.id && holder.Folder != "" && (!claim.Controller || isRoleUndecided(assignment)) {
				// Beside an agent that names its process, a caller that does not may be
				// no agent, but a program that reads the assignment. It gets that once,
				// unless it would have a copied agent start a replica.
				if err := stream.Send(assignment); err != nil {
					return admission, err
				}
			}
			s.Logger.WarnContext(ctx, "refused a second agent for a machine", "model", machine.Model, "machine", machine.ID, "from", conn.host)
		default:
			conn.refused.Store(true)
		}
		return admission, errDuplicate(machine.ID)
	}
}
