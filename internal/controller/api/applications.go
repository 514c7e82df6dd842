package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// ApplicationService deploys, changes, shows and removes a model's applications and units.
type ApplicationService struct {
	musterv1connect.UnimplementedApplicationServiceHandler
	Observer *Observer
	Charms   *CharmService
}
