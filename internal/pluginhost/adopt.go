package pluginhost

import (
	"context"

	"github.com/muster-ha/muster/plugins"
)

// Adoptees is [plugins.Adopter.Adoptees].
func (h *Host) Adoptees(ctx context.Context) ([]plugins.Adoptee, error) {
	return ask(ctx, h, "adoptees", func(c *plugins.Client) ([]plugins.Adoptee, error) { return c.Adoptees(ctx) })
}
