package api

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/firstdial"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
	"github.com/muster-ha/muster/internal/provision/userdata"
)

// SSHService tells users how to reach a machine over SSH, carries their connections, and manages keys.
type SSHService struct {
	Store   *store.Store
	Replica SyncProposer
	Writer  *Writer
}

// login is how a machine is reached over SSH.
type login struct {
	machine domain.MachineKey
	model   config.Values
	user    string
	// addresses are host:port.
	addresses []string
	// hostKeys are those that the agent reported.
	hostKeys []string
	// enrolledKey is the host key that an operator accepted for a manual host.
	enrolledKey string
}

func loginOf(r store.Reader, key domain.MachineKey) (login, error) {
	machine, err := r.Machine(key)
	if err != nil {
		return login{}, err
	}
	setting, err := r.ModelContext(key.Model)
	if err != nil {
		return login{}, err
	}
	l := login{machine: key, model: setting.Model.EffectiveConfig(setting.Cluster), user: userdata.User}
	if l.hostKeys, err = r.HostKeys(machine); err != nil || machine.Claim == "" {
		return l, err
	}
	attempt, err := r.Attempt(machine.Claim)
	if err != nil {
		return l, err
	}
	cloud, err := r.Cloud(machine.Cloud)
	if err != nil && !errors.Is(err, errors.NotFound) {
		return l, err
	}
	if cloud.Description.Traits.EnrolledHosts {
		for _, host := range manualcloud.Hosts(cloud.Spec) {
			if host.ID() == attempt.Instance.ID {
				l.user, l.addresses, l.enrolledKey = host.User, []string{host.Address()}, host.Key
				return l, nil
			}
		}
	}
	settings := config.ModelOf(l.model)
	for _, address := range domain.PreferredAddresses(attempt.Instance, settings.DefaultSpace) {
		l.addresses = append(l.addresses, netip.AddrPortFrom(address, settings.SSHPort).String())
	}
	return l, nil
}

func loginOfTarget(r store.Reader, model domain.ModelUUID, target string) (login, error) {
	if domain.MeansUnit(target) {
		unit, err := findUnitTarget(r, model, target)
		if err != nil {
			return login{}, err
		}
		return loginOf(r, unit.MachineKey())
	}
	id, err := domain.ParseMachineID(target)
	if err != nil {
		return login{}, err
	}
	return loginOf(r, domain.MachineKey{Model: model, ID: id})
}

// reachableLogin is the login of a machine that a user has named, by its id or by a unit on it.
func (s *SSHService) reachableLogin(ctx context.Context, model, target string) (login, error) {
	setting, err := findModel(ctx, s.Store, model)
	if err != nil {
		return login{}, err
	}
	if namesControllers(setting, target) {
		id, err := store.Read(ctx, s.Store, func(r store.Reader) (domain.MachineID, error) { return machineOfControllerUnit(r, setting, target) })
		if err != nil {
			return login{}, err
		}
		target = string(id)
	}
	l, err := store.Read(ctx, s.Store, func(r store.Reader) (login, error) { return loginOfTarget(r, setting.Model.UUID, target) })
	execFlag := "--machine"
	if domain.MeansUnit(target) {
		execFlag = "--unit"
	}
	switch {
	case err != nil:
		return l, err
	case setting.Cloud.Description.Traits.LocalProcesses:
		return l, domain.Conflictf(`machines of cloud %q are processes on one host, and have no SSH server; use "muster exec %s %s -- COMMAND"`,
			setting.Cloud.Name, execFlag, target)
	case len(l.addresses) == 0:
		return l, domain.Conflictf("machine %s has no address yet", l.machine.ID)
	}
	return l, nil
}

// GetSSHTarget answers without quorum, which is when an operator most needs a shell.
func (s *SSHService) GetSSHTarget(ctx context.Context, request *musterv1.GetSSHTargetRequest) (*musterv1.GetSSHTargetResponse, error) {
	l, err := s.reachableLogin(ctx, request.GetModel(), request.GetMachine())
	if len(l.hostKeys) == 0 && l.enrolledKey != "" {
		l.hostKeys = []string{l.enrolledKey}
	}
	return &musterv1.GetSSHTargetResponse{User: l.user, Addresses: l.addresses, HostKeys: l.hostKeys, Machine: string(l.machine.ID)}, err
}

const tunnelChunk = 32 << 10

// Tunnel leads only to the SSH port of a machine that the cluster has.
func (s *SSHService) Tunnel(ctx context.Context, stream *connect.BidiStream[musterv1.TunnelRequest, musterv1.TunnelResponse]) error {
	request, err := stream.Receive()
	if errors.Is(err, io.EOF) {
		return domain.NotValidf("no machine given")
	} else if err != nil {
		return err
	}
	l, err := s.reachableLogin(ctx, request.GetModel(), request.GetMachine())
	if err != nil {
		return err
	}
	if l.addresses, err = store.Read(ctx, s.Store, func(r store.Reader) ([]string, error) { return tunnelAddresses(r, CallerOf(ctx), l) }); err != nil {
		return err
	}
	if err := s.Writer.audit(ctx, store.AuditAction{Action: "ssh", Model: l.machine.Model, Machines: []domain.MachineID{l.machine.ID}}); err != nil {
		return err
	}
	conn, _, err := firstdial.TCP(ctx, l.addresses)
	if err != nil {
		return domain.Conflictf("the controller cannot reach machine %s: %v", l.machine.ID, err)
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
			return ended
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

// whyEnded returns why a user's call has been cancelled, or nil if it has not.
func (s *SSHService) whyEnded(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	if _, err := CheckUser(context.WithoutCancel(ctx), s.Store, CallerOf(ctx).Identity); errors.Is(err, errors.Forbidden) {
		return err
	}
	return ctx.Err()
}
