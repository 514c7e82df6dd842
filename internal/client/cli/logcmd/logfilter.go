package logcmd

import (
	"context"
	"regexp"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/selector"
)

// logEntity is a name as the log itself shows it.
var logEntity = regexp.MustCompile(`^(machine-\d+(-lxd-\d+)?|unit-.+-\d+)$`)

// selectMachines replaces the filter's selectors with machines' ids. What the controllers
// understand is left to them: ids, units, patterns, and applications, which here mean their units.
func (d *debugLog) selectMachines(ctx context.Context) error {
	var status *musterv1.StatusResponse
	for _, names := range []*[]string{&d.filter.Include, &d.filter.Exclude} {
		var selected []string
		for _, name := range *names {
			s, err := selector.Parse(name)
			if err != nil || command.IsMachineID(name) || logEntity.MatchString(name) {
				selected = append(selected, name)
				continue
			}
			if status == nil {
				request := &musterv1.StatusRequest{Model: d.conn.Model}
				if status, err = callOrRetry(ctx, d, d.conn.Machines().Status, request, &request.AllowStale); err != nil {
					return err
				}
			}
			meant, err := d.entitiesOf(ctx, status, s)
			if err != nil {
				return err
			}
			selected = append(selected, meant...)
		}
		*names = selected
	}
	return nil
}

func (d *debugLog) entitiesOf(ctx context.Context, status *musterv1.StatusResponse, s selector.Selector) ([]string, error) {
	asApplication := []string{s.String()}
	if slices.ContainsFunc(status.GetApplications(), func(a *musterv1.Application) bool { return a.GetName() == s.String() }) {
		return asApplication, nil
	}
	ids, noMatch := command.Selectable(status).Select([]selector.Selector{s})
	if _, err := domain.ParseApplicationName(s.String()); err != nil || !errors.Is(noMatch, errors.NotFound) {
		return domain.Strings(ids), noMatch
	}
	// An application's records outlive it, and may be followed from before it is deployed.
	request := &musterv1.ReadLogsRequest{Model: d.conn.Model, Filter: &musterv1.LogFilter{Include: asApplication}, Limit: 1}
	switch page, err := d.readPage(ctx, request); {
	case errors.Is(err, errors.NotValid):
		return nil, noMatch
	case err != nil || len(page.GetRecords()) > 0 || page.GetMore():
		return asApplication, err
	case !d.tail:
		return nil, noMatch
	}
	d.env.Warnf("%v. It is taken for an application that is yet to be deployed", noMatch)
	return asApplication, nil
}
