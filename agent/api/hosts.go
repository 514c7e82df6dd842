package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// Hosts makes machines of running hosts.
func (c *Client) Hosts() musterv1connect.HostServiceClient {
	return musterv1connect.NewHostServiceClient(c.http, BaseURL, Options()...)
}
