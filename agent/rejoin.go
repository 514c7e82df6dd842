package agent

import (
	"context"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
)

const rejoinTimeout = 2 * time.Minute

// Rejoin trades a token from readmit-machine for a certificate of the machine's key, and leaves
// that for the agent, running or not. It reports whether the agent had any need of it.
func Rejoin(ctx context.Context, dataDir string, invited *musterv1.Invitation) (needed bool, err error) {
	dir := agentconfig.Dir(dataDir)
	live, err := openConfig(dir)
	if err != nil {
		return false, err
	}
	config, caCert := live.Get(), pki.InvitationCACert(invited)
	if !pki.IsAuthorityOf(config.Cluster, caCert) {
		return false, errors.New("the token is from another cluster than this machine's")
	}
	own, err := pki.ParseCertificate(config.Certificate)
	if err != nil {
		return false, errors.New("this machine has never joined, so it cannot rejoin")
	}
	self, err := pki.IdentityOf(own)
	if err != nil {
		return false, err
	}
	if !pki.IsTokenFor(self.Claim, invited.GetSecret()) {
		return false, errors.Errorf(`the token is not for this machine; get one with "muster readmit-machine %s" in its model`, config.Machine.ID)
	}
	certificate, err := joinAgain(ctx, config.Key, invited)
	if err != nil {
		return false, err
	}
	roots, err := pki.Roots(caCert)
	if err != nil {
		return false, err
	}
	// An agent that is attached would not read what is left until long after, when it may be out of date.
	if config.CACert == caCert && pki.VerifyClientIgnoringExpiry(roots, own, own.NotAfter) == nil {
		return false, nil
	}
	return true, dir.LeaveRejoin(invited.GetApiAddresses(), caCert, certificate)
}

func joinAgain(ctx context.Context, keyPEM string, invited *musterv1.Invitation) (certificate string, err error) {
	key, err := pki.ParseKey(keyPEM)
	if err != nil {
		return "", err
	}
	request, err := pki.NewRequest(key)
	if err != nil {
		return "", err
	}
	client, err := api.New(api.Config{Addresses: invited.GetApiAddresses(), CACert: pki.InvitationCACert(invited), Token: invited.GetSecret()})
	if err != nil {
		return "", err
	}
	defer client.Close()
	joined, err := loop.Call(ctx, rejoinTimeout, client.Agent().Join, &musterv1.JoinRequest{CertificateRequest: request})
	return joined.GetCertificate(), err
}
