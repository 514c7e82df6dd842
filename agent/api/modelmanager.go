package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// ModelManager makes, lists and destroys models.
func (c *Client) ModelManager() musterv1connect.ModelManagerServiceClient {
	return musterv1connect.NewModelManagerServiceClient(c.http, BaseURL, Options()...)
}
