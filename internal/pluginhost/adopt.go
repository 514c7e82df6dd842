package pluginhost

import (
	"context"

	"github.com/muster-ha/muster/plugins"
)

// Adoptees is [plugins.Adopter.Adoptees].
func (h *Host) Adoptees(ctx context.Context) ([]plugins.Adoptee, error) {
	return ask(ctx, h, "adoptees", func(c *plugins.Client) ([]plugins.Adoptee, error) { return c.Adoptees(ctx) })
}

// Adopt is [plugins.Adopter.Adopt].
func (h *Host) Adopt(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.Instance, error) {
	return ask(ctx, h, "acquire", func(c *plugins.Client) (plugins.Instance, error) { return c.Adopt(ctx, id, mark) })
}
