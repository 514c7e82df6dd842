package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// Maintenance makes way for a controller to be taken down.
func (c *Client) Maintenance() musterv1connect.MaintenanceServiceClient {
	return musterv1connect.NewMaintenanceServiceClient(c.http, BaseURL, Options()...)
}
