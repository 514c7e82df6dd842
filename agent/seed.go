package agent

import (
	"context"
	stderrors "errors"
	"net/netip"
	"os"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

// applySeed turns a seed, if there is one, into the first controller of a new or
// restored cluster. Writing the config commits it: after a crash before that everything
// is done again, and after a later one the seed is only deleted.
func applySeed(ctx context.Context, dir agentconfig.Dir, now time.Time) error {
	seed, restore, err := dir.ReadSeed()
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if _, err = os.Stat(dir.Path(agentconfig.ConfigFile)); errors.Is(err, os.ErrNotExist) {
		err = createFirstController(ctx, dir, seed, restore, now)
	}
	if err != nil {
		return err
	}
	if err := os.RemoveAll(dir.Path(agentconfig.BackupFile)); err != nil {
		return err
	}
	return os.Remove(dir.Path(agentconfig.SeedFile))
}

func createFirstController(ctx context.Context, dir agentconfig.Dir, seed domain.Seed, restore *agentconfig.Restore, now time.Time) error {
	if _, err := dir.Blobs().Adopt(dir.Binary()); err != nil {
		return errors.Annotate(err, "storing the agent's binary")
	}
	if restore != nil && restore.Release != nil {
		if err := describePlugins(ctx, dir, restore.Release); err != nil {
			return err
		}
	}
	settings := seed.Cluster.Settings()
	peerAddress, err := domain.ChoosePeerAddress(seed.Attempt.Instance, settings.HASpace, netip.Addr{}, true)
	if err != nil {
		return err
	}
	role := domain.Role{Member: domain.NewMemberID(), PeerAddress: peerAddress}
	machine := seed.Machine.Key

	key, keyPEM, err := pki.NewKey()
	if err != nil {
		return err
	}
	digest, err := pki.KeyDigest(key.Public())
	if err != nil {
		return err
	}
	certificate, err := pki.Issue(seed.Secrets, pki.Identity{
		Cluster: seed.Cluster.UUID, Generation: seed.Cluster.Generation, Machine: machine, Claim: seed.Attempt.Claim, Member: role.Member,
	}, key.Public(), now)
	if err != nil {
		return err
	}

	if restore == nil {
		err = replica.Found(dir.Replica(), store.Initialise{Seed: seed, Role: role, KeyDigest: digest}, now)
	} else {
		err = restoreState(dir, store.StartGeneration{Generation: seed.Cluster.Generation, Member: role.Member, Restoration: &store.Restoration{
			Machine: seed.Machine, Attempt: seed.Attempt, KeyDigest: digest, Skip: restore.Skip, Admin: restore.Admin, AdminKey: seed.AdminKey,
			Cloud: &seed.Cloud.Spec, Release: restore.Release, Locked: restore.Locked,
		}}, now)
	}
	if err != nil {
		return err
	}

	agent := agentconfig.Config{
		Cluster: seed.Cluster.UUID, Machine: machine, CACert: seed.Secrets.CACert, Key: keyPEM, Certificate: certificate,
		Logging: seed.Model.Settings(seed.Cluster).LoggingConfig,
	}
	return agentconfig.Write(dir, soleControllerConfig(agent, seed.Cluster, role, seed.Attempt.Instance))
}

// soleControllerConfig changes a config into that of its cluster's only controller.
func soleControllerConfig(agent agentconfig.Config, cluster domain.Cluster, role domain.Role, instance domain.Instance) agentconfig.Config {
	settings := cluster.Settings()
	agent.APIAddresses, agent.Peers = nil, nil
	agent.Controller = &agentconfig.Controller{
		Member: role.Member, PeerAddress: netip.AddrPortFrom(role.PeerAddress, settings.RaftPort), ElectionTimeout: settings.ElectionTimeout,
	}
	for _, address := range domain.Addresses(instance, "") {
		listen := netip.AddrPortFrom(address, settings.APIPort)
		agent.Controller.ListenAddresses = append(agent.Controller.ListenAddresses, listen)
		agent.APIAddresses = append(agent.APIAddresses, listen.String())
	}
	return agent
}

// restoreState starts a new generation from the backup's state.
func restoreState(dir agentconfig.Dir, command store.StartGeneration, now time.Time) error {
	state, err := store.Open(string(dir.Staging()))
	if err != nil {
		return err
	}
	defer func() { _ = state.Close() }()
	backup, err := os.Open(dir.Path(agentconfig.BackupFile))
	if err != nil {
		return err
	}
	if err := stderrors.Join(state.Restore(backup), backup.Close()); err != nil {
		return err
	}
	// These files await no command, so each can be deleted as soon as it is unused.
	for digest, expiry := range dir.Blobs().Expiries() {
		if err := dir.Blobs().Shorten(digest, expiry, now); err != nil {
			return err
		}
	}
	return replica.Succeed(dir.Replica(), state, command, now)
}

const describeTimeout = 2 * time.Minute

// describePlugins runs a release's plugins to get their descriptions. The client
// that sent them may not be able to run them.
func describePlugins(ctx context.Context, dir agentconfig.Dir, release *domain.Release) error {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	for _, binary := range release.Binaries {
		if binary.Name == domain.AgentBinary || binary.Arch != version.Arch() {
			continue
		}
		description, err := pluginhost.Describe(ctx, dir.Blobs().Path(binary.SHA256), string(binary.SHA256))
		if err != nil {
			return errors.Annotatef(err, "%s of release %s", binary.Name, release.Version)
		}
		release.Descriptions = append(release.Descriptions, description)
	}
	return nil
}
