package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// Remote runs commands on machines, and looks into their agents.
func (c *Client) Remote() musterv1connect.RemoteServiceClient {
	return musterv1connect.NewRemoteServiceClient(c.http, BaseURL, Options()...)
}

// Errands is the agents' side of Remote.
func (c *Client) Errands() musterv1connect.ErrandServiceClient {
	return musterv1connect.NewErrandServiceClient(c.http, BaseURL, Options()...)
}

// SSH has what it takes to log in to machines. For its Tunnel, use [Client.Tunnel].
func (c *Client) SSH() musterv1connect.SSHServiceClient {
	return musterv1connect.NewSSHServiceClient(c.http, BaseURL, Options()...)
}
