package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// UnitService answers agents about the units of their own machines.
type UnitService struct {
	musterv1connect.UnimplementedUnitServiceHandler
}
