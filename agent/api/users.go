package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// Users manages who may call the API.
func (c *Client) Users() musterv1connect.UserServiceClient {
	return musterv1connect.NewUserServiceClient(c.http, BaseURL, Options()...)
}
