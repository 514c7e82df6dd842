package api

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"sync/atomic"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

// connection identifies the process of an agent that does not name its own, such
// as one of release 0.1.0. An agent keeps one connection to a controller.
type connection struct {
	id   string
	host string
	// refused is set while the agent on it is taken for a duplicate.
	refused atomic.Bool
}

type connectionKey struct{}

// WithConnection is the HTTP server's ConnContext.
func WithConnection(ctx context.Context, conn net.Conn) context.Context {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return context.WithValue(ctx, connectionKey{}, &connection{id: rand.Text(), host: host})
}

func connectionOf(ctx context.Context) *connection { return ctx.Value(connectionKey{}).(*connection) }

// processOf returns the agent process that made a call.
func processOf(ctx context.Context, header http.Header) agentapi.AgentProcess {
	if process := agentapi.AgentProcessOf(header); process.Run != "" {
		return process
	}
	conn := connectionOf(ctx)
	return agentapi.AgentProcess{Run: conn.id, Refused: conn.refused.Load()}
}

// attaching returns the agent process that has called Attach.
func attaching(ctx context.Context) agentapi.AgentProcess {
	call, _ := connect.CallInfoForHandlerContext(ctx)
	return processOf(ctx, call.RequestHeader())
}

// duplicateError has the kind by which an agent knows that it has been refused.
func duplicateError(id domain.MachineID) error {
	return apierror.New(errors.AlreadyExists,
		"this agent is refused as a duplicate: another was running as machine %s first. If this data folder is a copy, stop its musterd. "+
			"To use it instead, stop the other, and then restart this one", id)
}

// attachment is what an agent holds for as long as it is attached.
type attachment struct {
	tickets <-chan *musterv1.Ticket
	// superseded closes if another process has taken the machine's identity.
	superseded <-chan struct{}
	leave      func()
}

// attachAgent counts the calling agent as attached, unless another process is attached as its machine.
func (s *AgentStreams) attachAgent(ctx context.Context, assignment *musterv1.AttachResponse, stream *connect.ServerStream[musterv1.AttachResponse]) (attachment, error) {
	process := attaching(ctx)
	// The inbox comes first, since the stream may be probed as soon as the leader has accepted it.
	tickets, leaveInbox := s.Relay.Inbox(CallerOf(ctx).Machine, process.Run)
	verdict, err := s.askToAttach(ctx, process, assignment, stream)
	if err != nil {
		leaveInbox()
		return attachment{}, err
	}
	detach := verdict.Detach
	return attachment{tickets: tickets, superseded: verdict.Superseded, leave: func() { detach(); leaveInbox() }}, nil
}

// askToAttach puts the agent's request to the leader, and again after each holder that
// turns out to be silent, until the leader accepts or refuses it.
func (s *AgentStreams) askToAttach(ctx context.Context, process agentapi.AgentProcess, assignment *musterv1.AttachResponse,
	stream *connect.ServerStream[musterv1.AttachResponse],
) (presence.Admission, error) {
	machine, conn := CallerOf(ctx).Machine, connectionOf(ctx)
	claim := presence.Claim{Machine: machine, Process: process, Address: conn.host, Controller: assignment.GetController() != nil}
	for {
		verdict, err := s.Presence.Attach(ctx, claim)
		if err != nil {
			return verdict, err
		}
		switch holder := verdict.Holder; verdict.Decision {
		case presence.Admit:
			conn.refused.Store(false)
			return verdict, nil
		case presence.Wait:
			return verdict, apierror.New(apierror.Aborted,
				"this data folder is a copy; it may attach once the agent that ran as machine %s before is seen to be down", machine.ID)
		case presence.Probe:
			if !s.Relay.Probe(ctx, verdict.Member, machine, holder.Run) {
				claim.Silent = append(claim.Silent, holder.Run)
				continue
			}
			conn.refused.Store(true)
			callerIsUnnamed, holderIsNamed := process.Run == conn.id, holder.Folder != ""
			wouldStartReplica := claim.Controller && !isRoleUndecided(assignment)
			if callerIsUnnamed && holderIsNamed && !wouldStartReplica {
				// Beside an agent that names its process, a caller that does not may be
				// no agent, but a program that reads the assignment. It gets that once,
				// unless it would have a copied agent start a replica.
				if err := stream.Send(assignment); err != nil {
					return verdict, err
				}
			}
			s.Logger.WarnContext(ctx, "refused a second agent for a machine", "model", machine.Model, "machine", machine.ID, "from", conn.host)
		default:
			conn.refused.Store(true)
		}
		return verdict, duplicateError(machine.ID)
	}
}

// CheckNotDuplicate refuses the call of an agent that has been refused as a duplicate.
func CheckNotDuplicate(request *http.Request, machine domain.MachineID) error {
	if processOf(request.Context(), request.Header).Refused {
		return duplicateError(machine)
	}
	return nil
}
