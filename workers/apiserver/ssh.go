package apiserver

import (
	"context"
	"net/netip"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
	"github.com/muster-ha/muster/internal/provision/userdata"
)

func init() {
	registerService(v1.NewSSHServiceHandler, map[string]audience{
		v1.SSHServiceGetSSHTargetProcedure:  staleReaders,
		v1.SSHServiceTunnelProcedure:        writers,
		v1.SSHServiceListSSHKeysProcedure:   readers,
		v1.SSHServiceChangeSSHKeysProcedure: writers,
		v1.SSHServiceSyncLoginProcedure:     agents,
	})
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
	setting, err := r.Setting(key.Model)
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
	if cloud.Description.Type == manualcloud.Type {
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

// reachableLogin is the login of a machine that a user has named.
func (s *server) reachableLogin(ctx context.Context, model, machine string) (login, error) {
	setting, err := s.setting(ctx, model)
	if err != nil {
		return login{}, err
	}
	id, err := domain.ParseMachineID(machine)
	if err != nil {
		return login{}, err
	}
	l, err := store.Read(ctx, s.store, func(r store.Reader) (login, error) {
		return loginOf(r, domain.MachineKey{Model: setting.Model.UUID, ID: id})
	})
	switch {
	case err != nil:
		return l, err
	case setting.Cloud.Description.Type == loopbackCloudType:
		return l, domain.Conflictf(`machines of cloud %q are processes on one host, and have no SSH server; use "muster exec --machine %s -- COMMAND"`,
			setting.Cloud.Name, id)
	case len(l.addresses) == 0:
		return l, domain.Conflictf("machine %s has no address yet", id)
	}
	return l, nil
}

// GetSSHTarget answers without quorum, which is when an operator most needs a shell.
func (s *server) GetSSHTarget(ctx context.Context, request *musterv1.GetSSHTargetRequest) (*musterv1.GetSSHTargetResponse, error) {
	l, err := s.reachableLogin(ctx, request.GetModel(), request.GetMachine())
	if len(l.hostKeys) == 0 && l.enrolledKey != "" {
		l.hostKeys = []string{l.enrolledKey}
	}
	return &musterv1.GetSSHTargetResponse{User: l.user, Addresses: l.addresses, HostKeys: l.hostKeys}, err
}
