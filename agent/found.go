package agent

import (
	"errors"
	"net/netip"
	"os"
	"time"

	"github.com/muster-ha/muster/internal/agentconfig"
	"github.com/muster-ha/muster/internal/config"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/internal/replica"
	"github.com/muster-ha/muster/internal/store"
	"github.com/muster-ha/muster/plugins"
)

// foundCluster turns a seed, if there is one, into the first controller of a
// new cluster. Writing the config is the step that counts: before it all is
// done again, and after it the seed is only deleted.
func foundCluster(dir agentconfig.Dir, now time.Time) error {
	seed, err := dir.ReadSeed()
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if _, err = os.Stat(dir.Path(agentconfig.ConfigFile)); errors.Is(err, os.ErrNotExist) {
		err = plant(dir, seed, now)
	}
	if err != nil {
		return err
	}
	return os.Remove(dir.Path(agentconfig.SeedFile))
}

func plant(dir agentconfig.Dir, seed domain.Seed, now time.Time) error {
	if _, err := dir.Blobs().Adopt(dir.Path(plugins.AgentBinary)); err != nil {
		return err
	}
	settings := seed.Cluster.Settings()
	peerAddress, err := domain.ChoosePeerAddress(seed.Attempt.Instance, settings.HASpace, netip.Addr{}, true)
	if err != nil {
		return err
	}
	role := domain.Role{Member: domain.NewMemberID(), PeerAddress: peerAddress}
	machine := domain.MachineKey{Model: seed.Model.UUID, ID: "0"}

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

	first, err := store.Seal(store.Origin{}, store.Initialise{Seed: seed, Role: role, KeyDigest: digest})
	if err != nil {
		return err
	}
	first.At = now
	if err := replica.Found(dir.Replica(), role.Member, first); err != nil {
		return err
	}

	agent := agentconfig.Config{
		Cluster: seed.Cluster.UUID, Machine: machine, CACert: seed.Secrets.CACert, Key: keyPEM, Certificate: certificate,
		Logging: config.ModelOf(seed.Model.EffectiveConfig(seed.Cluster)).LoggingConfig,
		Controller: &agentconfig.Controller{
			Member: role.Member, PeerAddress: netip.AddrPortFrom(peerAddress, settings.RaftPort), ElectionTimeout: settings.ElectionTimeout,
		},
	}
	for _, address := range domain.Addresses(seed.Attempt.Instance, "") {
		listen := netip.AddrPortFrom(address, settings.APIPort)
		agent.Controller.ListenAddresses = append(agent.Controller.ListenAddresses, listen)
		agent.APIAddresses = append(agent.APIAddresses, listen.String())
	}
	return agentconfig.Write(dir, agent)
}
