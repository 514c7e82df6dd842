package plugins

import (
	"context"

	"github.com/muster-ha/muster/plugins/internal/wire"
)

// CredentialExchanger is a provider whose cloud gives out a lasting credential
// in return for a secret, such as a one-time token. The client calls it for each
// credential that a user adds or updates, and stores only what it returns.
type CredentialExchanger interface {
	// ExchangeCredential needs no Configure. If the cloud's credential is a lasting
	// one, it returns that, and does not call the cloud. muster never repeats the
	// call by itself, since the secret may have been spent.
	ExchangeCredential(ctx context.Context, cloud Cloud) (Exchange, error)
}

// Exchange is the outcome of ExchangeCredential.
type Exchange struct {
	// Credential does not hold the secret that it was exchanged for.
	Credential Credential
	// Note tells the user what was done, if anything was.
	Note string
}

// ExchangeCredential implements [CredentialExchanger].
func (c *Client) ExchangeCredential(ctx context.Context, cloud Cloud) (Exchange, error) {
	reply, err := call(ctx, c, c.rpc.ExchangeCredential, encodeCloud(cloud))
	return Exchange{Credential: Credential{AuthType: reply.GetAuthType(), Attributes: reply.GetCredential()}, Note: reply.GetNote()}, err
}

func (s *server) ExchangeCredential(ctx context.Context, cloud *wire.Cloud) (*wire.Exchange, error) {
	exchanger, ok := s.provider.(CredentialExchanger)
	if !ok {
		return nil, Errorf(Invalid, "this cloud does not exchange credentials")
	}
	exchange, err := exchanger.ExchangeCredential(ctx, decodeCloud(cloud))
	return &wire.Exchange{AuthType: exchange.Credential.AuthType, Credential: exchange.Credential.Attributes, Note: validUTF8(exchange.Note)}, err
}
