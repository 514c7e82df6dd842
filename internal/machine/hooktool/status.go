package hooktool

import (
	"cmp"
	"context"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

// unknownState is what a started workload shows until its charm sets a status.
const unknownState domain.WorkloadState = "unknown"

func statusSet(c *Context, flags *pflag.FlagSet) action {
	forApplication := flags.Bool("application", false, "Set the application's status. Only the leader may")
	return func(ctx context.Context, args []string, _ Files) (any, error) {
		status := &domain.WorkloadStatus{State: domain.WorkloadState(first(args))}
		switch status.State {
		case domain.WorkloadActive, domain.WorkloadBlocked, domain.WorkloadWaiting, domain.WorkloadMaintenance:
		default:
			return nil, usagef("invalid status %q, expected one of [maintenance blocked waiting active]", status.State)
		}
		status.Message = Clip(first(args[1:]), domain.MaxStatusMessage)
		if *forApplication {
			return nil, errors.Annotate(c.changeAsLeader(ctx, nil, status), "cannot set the application's status")
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if !status.Same(cmp.Or(c.workload, c.config.Assignment.Unit.Workload)) {
			c.workload = status
			c.config.Unit.SetWorkload(status, nil)
		}
		return nil, nil
	}
}

func applicationVersionSet(c *Context, _ *pflag.FlagSet) action {
	return func(_ context.Context, args []string, _ Files) (any, error) {
		if len(args) == 0 {
			return nil, usagef("no version specified")
		}
		version := Clip(args[0], domain.MaxStatusMessage)
		c.mu.Lock()
		defer c.mu.Unlock()
		if version != *cmp.Or(c.version, &c.config.Assignment.Unit.WorkloadVersion) {
			c.version = &version
			c.config.Unit.SetWorkload(nil, &version)
		}
		return nil, nil
	}
}

// ownStatus returns what the charm last set, which the controllers may not have heard yet.
func (c *Context) ownStatus() *domain.WorkloadStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	unset := &domain.WorkloadStatus{State: unknownState}
	if !c.config.Assignment.Unit.Progress.Started {
		unset = &domain.WorkloadStatus{State: domain.WorkloadMaintenance, Message: "installing charm software"}
	}
	return cmp.Or(c.workload, c.config.Assignment.Unit.Workload, unset)
}

func statusGet(c *Context, flags *pflag.FlagSet) action {
	includeData := flags.Bool("include-data", false, "Print the message too")
	forApplication := flags.Bool("application", false, "Print the status of the application and of its units. Only the leader may")
	describe := func(status *domain.WorkloadStatus) map[string]any {
		if !*includeData {
			return map[string]any{"status": status.State}
		}
		return map[string]any{"status": status.State, "message": status.Message, "status-data": struct{}{}}
	}
	result := func(status *domain.WorkloadStatus, details map[string]any) byFormat {
		return func(f format) any {
			if f == smartFormat && !*includeData {
				return string(status.State)
			}
			return details
		}
	}
	return func(ctx context.Context, _ []string, _ Files) (any, error) {
		if !*forApplication {
			status := c.ownStatus()
			return result(status, describe(status)), nil
		}
		if _, err := c.lead(ctx); err != nil {
			return nil, errors.Annotate(err, "finding application status")
		}
		reply, err := c.config.Unit.Application(ctx, false)
		if err != nil {
			return nil, errors.Annotate(err, "finding application status")
		}
		application, units := reply.GetApplication(), map[string]any{}
		for _, unit := range application.GetUnits() {
			units[unit.GetName()] = describe(reportedStatus(unit.GetWorkload()))
		}
		units[string(c.unitName())] = describe(c.ownStatus())
		status := cmp.Or(c.leader.view.Load().status, reportedStatus(application.GetStatus()))
		// Juju puts the units inside the application's status, and ops looks for them beside it.
		details := describe(status)
		details["units"] = units
		return result(status, map[string]any{"application-status": details, "units": units}), nil
	}
}

func reportedStatus(status *musterv1.WorkloadStatus) *domain.WorkloadStatus {
	state := cmp.Or(status.GetState(), musterv1.WorkloadState_WORKLOAD_STATE_UNKNOWN)
	name := strings.ToLower(strings.TrimPrefix(state.String(), "WORKLOAD_STATE_"))
	return &domain.WorkloadStatus{State: domain.WorkloadState(name), Message: status.GetMessage()}
}
