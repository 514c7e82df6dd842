package clouds

import (
	"context"
	"hash/crc32"
	"net/netip"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/userdata"
	"github.com/muster-ha/muster/plugins"
)

// imageServerKey is the one setting that reaches containers. A project, say,
// belongs to the model's own LXD and not to a host's.
const imageServerKey = "lxd-image-server"

// Ledger implements attempt.Ledger.
type Ledger struct {
	Store    *store.Store
	Proposer store.Proposer
	Blobs    blobs.Dir
}

// Job implements attempt.Ledger.
func (l Ledger) Job(ctx context.Context, machine domain.MachineKey) (attempt.Job, error) {
	return store.Read(ctx, l.Store, func(r store.Reader) (attempt.Job, error) {
		provisioning, err := r.Provisioning(machine)
		if err != nil {
			return attempt.Job{}, err
		}
		return JobFor(r, provisioning)
	})
}

// JobFor gathers what provisioning a machine depends on. The machine need not
// be stored, and a claim's model need not exist any more.
func JobFor(r store.Reader, provisioning domain.Provisioning) (attempt.Job, error) {
	cluster, err := r.Cluster()
	if err != nil {
		return attempt.Job{}, err
	}
	model, err := r.Model(provisioning.Key.Model)
	if err != nil && !errors.Is(err, errors.NotFound) {
		return attempt.Job{}, err
	}
	values := model.EffectiveConfig(cluster)
	settings := config.ModelOf(values)
	job := attempt.Job{
		Provisioning: provisioning,
		Cluster:      domain.Cluster{UUID: cluster.UUID, Generation: cluster.Generation, Regenerated: cluster.Regenerated},
		Retries:      settings.ProvisioningRetries,
		Timeout:      settings.ProvisioningTimeout,
		CallTimeout:  settings.ProviderCallTimeout,
	}
	machine := provisioning.Machine
	if machine == nil || machine.Started() || machine.Life != domain.Alive {
		return job, nil
	}
	arches, err := r.Arches()
	if err != nil {
		return job, err
	}
	if machine.Key.ID.IsContainer() {
		// The host has the plugin, so it fills in the defaults.
		job.Spec = machine.Spec(values, plugins.Description{}, arches)
		if server, set := values[imageServerKey]; set {
			job.Spec.Settings[imageServerKey] = server
		}
		job.Spec.LXDProfile, err = r.LXDProfile(machine.Key)
		return job, err
	}
	if job.Quarantined, err = r.Quarantined(machine.Cloud); err != nil {
		return job, err
	}
	cloud, err := r.Cloud(machine.Cloud)
	job.Spec = machine.Spec(values, cloud.Description, arches)
	if err == nil && cloud.Description.Type == domain.ContainerType {
		job.Spec.LXDProfile, err = r.LXDProfile(machine.Key)
	}
	return job, err
}

// Record implements attempt.Ledger.
func (l Ledger) Record(ctx context.Context, event domain.Event) error {
	_, err := store.Do(ctx, l.Proposer, store.Progress{Event: event})
	return err
}

// Usage spreads a controller away from the other controllers that are to
// stay, and any other machine away from the rest of its model, and from the nodes that those name.
func (l Ledger) Usage(ctx context.Context, machine domain.Machine) (attempt.Usage, error) {
	return store.Read(ctx, l.Store, func(r store.Reader) (usage attempt.Usage, err error) {
		if machine.Group.OnePerZone {
			if usage.ZoneHolds, err = r.ZoneHolds(machine.Key.Model, machine.Label); err != nil {
				return usage, err
			}
		}
		if machine.Controller == nil {
			awaited, err := r.AwaitedPlacements(machine.Key.Model)
			if err != nil {
				return usage, err
			}
			usage.Promised = lists.Map(lists.Filter(awaited, placement.Directive.NamesHost), placement.Directive.Plugin)
			usage.Zones, usage.Places, err = r.Spread(machine.Key.Model)
			return usage, err
		}
		controllers, err := r.Controllers()
		for _, other := range controllers.Machines {
			switch {
			case !other.WantsRole(), other.Key.ID == machine.Controller.Replaces:
			case other.Attempt.Phase.Open():
				usage.AddAttempt(other.Attempt)
			case other.Key != machine.Key:
				usage.Promised = append(usage.Promised, other.Placement.Plugin())
			}
		}
		return usage, err
	})
}

// Reserved implements attempt.Ledger.
func (l Ledger) Reserved(ctx context.Context, cloud domain.CloudName, node plugins.InstanceID) (bool, error) {
	return store.Read(ctx, l.Store, func(r store.Reader) (bool, error) {
		if _, awaited, err := r.AwaitedBy(cloud, node); awaited || err != nil {
			return awaited, err
		}
		return r.Reserved(cloud, node)
	})
}

// Boot implements attempt.Ledger.
func (l Ledger) Boot(ctx context.Context, of domain.Attempt) (attempt.Boot, error) {
	params, err := l.Params(ctx, of)
	if err != nil {
		return attempt.Boot{}, err
	}
	userData, err := userdata.CloudConfig(params)
	agent := plugins.File{Name: plugins.AgentBinary, Mode: 0o700, Source: l.Blobs.Path(domain.Digest(params.Download.SHA256))}
	return attempt.Boot{
		UserData: userData,
		Files:    slices.Concat(params.Files, []plugins.File{agent}, userdata.Scripts(params.Model)),
	}, err
}

// Params returns what a machine needs to fetch an attempt's agent and run it.
func (l Ledger) Params(ctx context.Context, of domain.Attempt) (userdata.Params, error) {
	return store.Read(ctx, l.Store, func(r store.Reader) (userdata.Params, error) {
		controllers, err := r.Controllers()
		if err != nil {
			return userdata.Params{}, err
		}
		secrets, err := r.Secrets()
		if err != nil {
			return userdata.Params{}, err
		}
		model, err := r.Model(of.Machine.Model)
		if err != nil {
			return userdata.Params{}, err
		}
		agent, err := r.AgentFor(controllers.Cluster, model, of.Instance.Hardware.Arch)
		if err != nil {
			return userdata.Params{}, err
		}
		settings := model.Settings(controllers.Cluster)
		own, err := r.UserDataOf(of.Machine)
		if err != nil {
			return userdata.Params{}, err
		}
		params, err := paramsOf(settings, agent, of.Claim, agentconfig.Config{
			Cluster:      controllers.Cluster.UUID,
			Machine:      of.Machine,
			CACert:       secrets.Trusted(),
			APIAddresses: controllers.AgentAddresses(),
			JoinToken:    pki.JoinToken(secrets.Newest(), of.Claim),
			Logging:      settings.LoggingConfig,
		})
		params.GroupUserData = own
		return params, err
	})
}

func paramsOf(settings config.ModelSettings, agent domain.Binary, claim plugins.Claim, agentConfig agentconfig.Config) (userdata.Params, error) {
	configFile, err := agentConfig.File()
	if err != nil {
		return userdata.Params{}, err
	}
	download := &userdata.Download{
		ServerName: api.ServerName, CACert: agentConfig.CACert, Token: agentConfig.JoinToken, SHA256: string(agent.SHA256),
	}
	// Machines begin with different controllers, so that all share a fleet's downloads.
	addresses := agentConfig.APIAddresses
	first := int(crc32.ChecksumIEEE([]byte(claim))>>1) % max(len(addresses), 1)
	for _, text := range slices.Concat(addresses[first:], addresses[:first]) {
		address, err := netip.ParseAddrPort(text)
		if err != nil {
			return userdata.Params{}, err
		}
		download.Addresses = append(download.Addresses, address)
	}
	return userdata.Params{Model: settings, Files: []plugins.File{configFile}, Download: download}, nil
}
