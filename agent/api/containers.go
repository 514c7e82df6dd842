package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// Containers is the service for the agents of machines that host containers.
func (c *Client) Containers() musterv1connect.ContainerServiceClient {
	return musterv1connect.NewContainerServiceClient(c.http, BaseURL, Options()...)
}
