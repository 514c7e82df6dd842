package api

import "context"

// Image is a boot resource: a system that MAAS can install, or a boot loader.
type Image struct {
	// Name is like "ubuntu/jammy".
	Name string `json:"name"`
	// Architecture is like "amd64/generic".
	Architecture string `json:"architecture"`
}

// Images lists the boot resources.
func (c *Client) Images(ctx context.Context) ([]Image, error) {
	return get[[]Image](ctx, c, "boot-resources/", nil)
}
