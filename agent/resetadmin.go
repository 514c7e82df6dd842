package agent

import (
	"context"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

const resetTimeout = 2 * time.Minute

// ResetAdmin asks the cluster, as the controller in dataDir, to revoke a user's
// certificate and invite them again as an admin. An error from confirm cancels it.
func ResetAdmin(ctx context.Context, dataDir, user string, confirm func() error) (*musterv1.Invitation, error) {
	live, err := openConfig(agentconfig.Dir(dataDir))
	if err != nil {
		return nil, err
	}
	config := live.Get()
	if config.Controller == nil {
		return nil, errors.New("this machine is not a controller; run this on one that is")
	}
	client, err := api.New(api.Config{
		Addresses: config.APIAddresses, CACert: config.CACert,
		Certificate: config.TLSCertificate,
	})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if err := confirm(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, resetTimeout)
	defer cancel()
	response, err := client.Users().ResetAdmin(ctx, &musterv1.ResetAdminRequest{Name: user})
	return response.GetInvitation(), err
}
