package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// Adoptions makes machines of a cloud's running instances.
func (c *Client) Adoptions() musterv1connect.AdoptionServiceClient {
	return musterv1connect.NewAdoptionServiceClient(c.http, BaseURL, Options()...)
}
