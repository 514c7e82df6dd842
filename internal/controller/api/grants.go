package api

import (
	"context"
	"fmt"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

var modelAccesses = map[musterv1.ModelAccess]domain.ModelAccess{
	musterv1.ModelAccess_MODEL_ACCESS_READ:  domain.ModelRead,
	musterv1.ModelAccess_MODEL_ACCESS_WRITE: domain.ModelWrite,
	musterv1.ModelAccess_MODEL_ACCESS_ADMIN: domain.ModelAdmin,
}

// wireOf looks a value up backwards. It returns the unspecified value if there is none.
func wireOf[Wire, Stored comparable](table map[Wire]Stored, wanted Stored) (unspecified Wire) {
	for wire, stored := range table {
		if stored == wanted {
			return wire
		}
	}
	return unspecified
}

func (s *UserService) ChangeModelAccess(ctx context.Context, request *musterv1.ChangeModelAccessRequest) (*musterv1.ChangeModelAccessResponse, error) {
	access, known := modelAccesses[request.GetAccess()]
	if !known {
		return nil, domain.NotValidf("the access must be MODEL_ACCESS_READ, MODEL_ACCESS_WRITE or MODEL_ACCESS_ADMIN")
	}
	user, err := domain.ParseUserName(request.GetUser())
	if err != nil {
		return nil, err
	}
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	done, err := write(ctx, s.Writer, store.ChangeModelAccess{
		User: user, Model: setting.Model.UUID, Access: access, Revoke: request.GetRevoke(), Force: request.GetForce(),
	})
	if err != nil {
		return nil, err
	}
	response := &musterv1.ChangeModelAccessResponse{
		Changed: done.Changed, Granted: wireOf(modelAccesses, done.Granted), ControllerAccess: wireOf(accesses, done.Access),
	}
	if !request.GetRevoke() {
		if response.Warnings, err = store.Read(ctx, s.Store, func(r store.Reader) ([]string, error) { return grantWarnings(r, setting, access) }); err != nil {
			return nil, err
		}
	}
	response.RemovedKeys, err = s.describeUserKeys(ctx, done.Keys)
	return response, err
}

func grantWarnings(r store.Reader, setting store.ModelContext, access domain.ModelAccess) (warnings []string, _ error) {
	if setting.Cloud.Description.Traits.LocalProcesses {
		warnings = append(warnings, fmt.Sprintf("cloud %q cannot isolate models: its machines and controllers are processes of one user on one host, "+
			"so whoever may write to one model can reach them all", setting.Cloud.Name))
	}
	if !access.Includes(domain.ModelWrite) {
		return warnings, nil
	}
	applications, err := r.Applications(setting.Model.UUID)
	for _, application := range applications {
		if application.Trusted {
			warnings = append(warnings, trustedInVain(application.Key.Name, setting.Model))
		}
	}
	return warnings, err
}

func trustedInVain(application domain.ApplicationName, model domain.Model) string {
	return fmt.Sprintf(`application %s is trusted, but is refused the cloud's credential while model %q has writers who are not superusers; "muster users %[2]s" lists them`,
		application, model.Name)
}

// trustWarnings tells an admin who trusts an application what its hooks would otherwise be the first to find.
func trustWarnings(ctx context.Context, state *store.Store, model domain.Model, application domain.ApplicationName, trusted bool) ([]string, error) {
	if !trusted {
		return nil, nil
	}
	writers, err := store.Read(ctx, state, func(r store.Reader) ([]domain.UserName, error) { return r.Writers(model.UUID) })
	if len(writers) == 0 {
		return nil, err
	}
	return []string{trustedInVain(application, model)}, err
}

func (s *UserService) ChangeAccess(ctx context.Context, request *musterv1.ChangeAccessRequest) (*musterv1.ChangeAccessResponse, error) {
	access, known := accesses[request.GetAccess()]
	if !known {
		return nil, errUnknownAccess
	}
	user, err := domain.ParseUserName(request.GetUser())
	if err != nil {
		return nil, err
	}
	done, err := write(ctx, s.Writer, store.ChangeAccess{User: user, Access: access, Revoke: request.GetRevoke()})
	if err != nil {
		return nil, err
	}
	keys, err := s.describeUserKeys(ctx, done.Keys)
	return &musterv1.ChangeAccessResponse{Changed: done.Changed, Access: wireOf(accesses, done.Access), RemovedKeys: keys}, err
}

// describeGrants returns those of a user's grants that a viewer may know of: their own, and
// those on the models that they administer. Whoever may read the controller sees them all.
func describeGrants(user, viewer domain.User, models []domain.Model) (grants []*musterv1.Grant) {
	for _, model := range models {
		visible := viewer.Access.Includes(domain.ReadOnly) || viewer.Name == user.Name || viewer.AccessTo(model.UUID) == domain.ModelAdmin
		if granted := user.Grants[model.UUID]; granted != "" && visible {
			grants = append(grants, &musterv1.Grant{Model: model.Name, ModelUuid: string(model.UUID), Access: wireOf(modelAccesses, granted)})
		}
	}
	return grants
}
