package pluginhost

import (
	"context"

	"github.com/muster-ha/muster/plugins"
)

// FindAdoptees is [plugins.AdopteeFinder.FindAdoptees].
func (h *Host) FindAdoptees(ctx context.Context, query plugins.AdopteeQuery) ([]plugins.Adoptee, error) {
	return ask(ctx, h, "adoptees", func(c *plugins.Client) ([]plugins.Adoptee, error) { return c.FindAdoptees(ctx, query) })
}

// Adopt is [plugins.Adopter.Adopt].
func (h *Host) Adopt(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.Instance, error) {
	return ask(ctx, h, "acquire", func(c *plugins.Client) (plugins.Instance, error) { return c.Adopt(ctx, id, mark) })
}
