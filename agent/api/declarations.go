package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// Declarations makes a model match a description of it.
func (c *Client) Declarations() musterv1connect.DeclarationServiceClient {
	return musterv1connect.NewDeclarationServiceClient(c.http, BaseURL, Options()...)
}
