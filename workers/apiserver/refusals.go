package apiserver

import (
	"fmt"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// namedModels is how many of a user's models a refusal lists.
const namedModels = 5

// checkAudience refuses a user on what the headers show. For a model's audience, modelGate does the rest.
func checkAudience(user domain.User, to *route) error {
	switch allowed := to.allowed; {
	case allowed.mayChange() && user.Access == domain.ReadOnly && !user.MayWriteSomeModel():
		return domain.Forbiddenf("user %q may only read", user.Name)
	case allowed == allUsers, allowed == readers && user.Access.Includes(domain.ReadOnly), user.Access == domain.Superuser:
		return nil
	case allowed == readers:
		return domain.Forbiddenf(`this is about the whole controller, and user %q has access only to the models that "muster models" lists`, user.Name)
	case allowed == writersOfAnyModel && user.MayWriteSomeModel():
		return nil
	case allowed == writersOfAnyModel:
		return domain.Forbiddenf(`user %q may not write to any model; an admin can run "muster grant %[1]s write MODEL"`, user.Name)
	case allowed.modelAccess() != "" && to.serve == nil:
		return nil
	default:
		return domain.Forbiddenf("only a superuser may do this, and user %q is not one", user.Name)
	}
}

// refuseModel says why a user may not act on the model of a name, which is zero if there is none.
func refuseModel(r store.Reader, user domain.User, name string, model domain.Model, needed domain.ModelAccess) error {
	models, err := r.Models()
	if err != nil {
		return err
	}
	cluster, err := r.Cluster()
	if err != nil {
		return err
	}
	var own []string
	for _, other := range models {
		if user.Grants[other.UUID] != "" {
			own = append(own, other.Name)
		}
	}
	hint := fmt.Sprintf(`user %q has no models yet; an admin can run "muster grant %[1]s read|write|admin MODEL"`, user.Name)
	if len(own) > 0 {
		hint = fmt.Sprintf(`user %q was granted %s; choose with -m or "muster switch %s"`, user.Name, lists.Abridge(own, ", ", namedModels), own[0])
	}
	switch has := user.AccessTo(model.UUID); {
	case model.UUID == "":
		return domain.NotFoundf("model %.255q not found: %s", name, hint)
	case has == "":
		return domain.Forbiddenf("no access to model %q: %s", model.Name, hint)
	case model.UUID == cluster.ControllerModel:
		return domain.Forbiddenf("only a superuser may write to model %q: %s", model.Name, hint)
	default:
		return domain.Forbiddenf(`user %q has %s access to model %q, and this needs %s; an admin can run "muster grant %[1]s %[4]s %[3]s"`, user.Name, has, model.Name, needed)
	}
}
