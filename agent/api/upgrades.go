package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// Upgrades moves the cluster from one release to another.
func (c *Client) Upgrades() musterv1connect.UpgradeServiceClient {
	return musterv1connect.NewUpgradeServiceClient(c.http, BaseURL, Options()...)
}
