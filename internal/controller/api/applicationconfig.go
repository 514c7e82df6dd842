package api

import (
	"context"
	"regexp"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// credentialOption matches the names under which charms take credentials as plain strings.
var credentialOption = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|(^|[-_.])(pass|pwd|auth)($|[-_.])|keys?($|[-_.])`)

func (s *ApplicationService) GetApplicationConfig(ctx context.Context, request *musterv1.GetApplicationConfigRequest) (*musterv1.GetApplicationConfigResponse, error) {
	setting, key, err := s.findApplication(ctx, request.GetModel(), request.GetApplication())
	if err != nil {
		return nil, err
	}
	if standsForControllers(setting, key.Name) {
		return &musterv1.GetApplicationConfigResponse{}, nil
	}
	return store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.GetApplicationConfigResponse, error) {
		application, err := r.Application(key)
		if err != nil {
			return nil, err
		}
		stored, err := r.Charm(application.Charm.SHA256)
		return &musterv1.GetApplicationConfigResponse{
			Charm: application.Charm.Name, Trusted: application.Trusted,
			Options: describeOptions(stored.Definition.Options, application.Config, CallerOf(ctx).SeesSecrets()),
		}, err
	})
}

// describeOptions hides from a user who may only read the values that could be
// credentials. The API server hides the secret parts of URLs in the rest.
func describeOptions(options charm.Options, set charm.Config, seesSecrets bool) map[string]*musterv1.CharmOption {
	effective := options.Effective(set)
	described := make(map[string]*musterv1.CharmOption, len(options))
	for name, option := range options {
		_, setByUser := set[name]
		described[name] = &musterv1.CharmOption{Type: string(option.Type), Default: option.Default, SetByUser: setByUser, Description: option.Description}
		value, hasValue := effective[name]
		if !hasValue {
			continue
		}
		confidential := option.Type == charm.Secret || option.Type == charm.String && credentialOption.MatchString(name)
		if confidential && setByUser && value != "" && !seesSecrets {
			value = config.Hidden
		}
		described[name].Value = &value
	}
	return described
}

func (s *ApplicationService) ConfigureApplication(ctx context.Context, request *musterv1.ConfigureApplicationRequest) (*musterv1.ConfigureApplicationResponse, error) {
	setting, key, err := s.findApplication(ctx, request.GetModel(), request.GetApplication())
	if err != nil {
		return nil, err
	}
	if standsForControllers(setting, key.Name) {
		return nil, refuseConfiguringControllers(request)
	}
	command := store.Configure{Application: key, Set: request.GetSet(), Reset: request.GetReset_(), Trust: request.Trust, Force: request.GetForce()}
	if command.Bindings, err = parseBindings(setting.Cloud, request.GetBindings()); err != nil {
		return nil, err
	}
	response := &musterv1.ConfigureApplicationResponse{}
	if request.Constraints != nil {
		wanted, _, err := s.Clouds.parseConstraints(ctx, setting.Cloud, request.GetConstraints())
		if err != nil {
			return nil, err
		}
		command.Constraints, response.IgnoredConstraints = &wanted, setting.Cloud.Ignored(wanted)
	}
	if response.Warnings, err = trustWarnings(ctx, s.Store, setting.Model, key.Name, request.GetTrust()); err != nil {
		return nil, err
	}
	response.Changed, err = write(ctx, s.Writer, command)
	return response, err
}

// parseBindings gives spaces the cloud's spelling.
func parseBindings(cloud domain.Cloud, given map[string]string) (_ domain.Bindings, err error) {
	spaces, bindings := cloud.SpaceNames(), domain.Bindings{}
	for endpoint, space := range given {
		if space, err = spaces.Resolve(space); err != nil {
			return nil, err
		}
		if space == spaces.Unbound() {
			space = ""
		}
		bindings[endpoint] = space
	}
	return bindings, nil
}
