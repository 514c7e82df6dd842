package command

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/core/domain"
)

// FindModel looks a model up by name or UUID, and suggests a name if it is mistyped.
func (c *Conn) FindModel(ctx context.Context, name string) (*musterv1.ModelInfo, error) {
	response, err := Call(ctx, c.ModelManager().ListModels, &musterv1.ListModelsRequest{})
	if err != nil {
		return nil, err
	}
	name = domain.BareModelName(name, domain.UserName(c.Record.User))
	var names []string
	seesControllerModel := false
	for _, model := range response.GetModels() {
		info := model.GetInfo()
		if info.GetName() == name || info.GetUuid() == name {
			return info, nil
		}
		names, seesControllerModel = append(names, info.GetName()), seesControllerModel || info.GetIsController()
	}
	if !seesControllerModel {
		return nil, errors.Errorf(`user %q has no access to a model %q; "muster models" lists those that they have`, c.Record.User, name)
	}
	return nil, errors.Errorf("controller %q has no model %q%s", c.Record.Name, name, suggest.Hint(name, names))
}
