package wait

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

func applicationWait(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "application <application>",
		Short: "Wait for an application",
		Example: `  muster wait-for application web
  muster wait-for application web --query 'len(units)==3 && forEach(units, u => u.agent-status=="idle")'`,
		Args: cobra.MatchAll(command.One("application"), command.ApplicationNames),
	}
	model := sampleModel()
	sample := applicationRecord(model.GetApplications()[0], describe.ByID(model.GetMachines()))
	return waitFor(env, cmd, command.ModelFlags(env, cmd), `life=="alive" && status=="active"`, sample, func(conn *command.Conn, name string) awaited {
		observe := func(ctx context.Context) (observation, error) {
			found, err := conn.ReadApplications(ctx, name)
			if len(found) == 0 {
				return observation{}, err
			}
			machines, err := readMachinesOf(ctx, conn, found[0].GetUnits()...)
			return observation{record: applicationRecord(found[0], machines), failure: needsOperator(found[0].GetUnits()...)}, err
		}
		return awaited{"application " + name, Goal{WatchUnits: &musterv1.WatchApplicationsRequest{Model: conn.Model}}, observe}
	})
}

func unitWait(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unit <unit>",
		Short: "Wait for a unit",
		Example: `  muster wait-for unit web/0
  muster wait-for unit web/0 --query 'workload-status=="blocked" && agent-status=="idle"'`,
		Args: cobra.MatchAll(command.One("unit"), command.UnitNames),
	}
	sample := unitRecord(nil, nil, describe.ByID(sampleModel().GetMachines()))
	return waitFor(env, cmd, command.ModelFlags(env, cmd), `life=="alive" && workload-status=="active"`, sample, func(conn *command.Conn, name string) awaited {
		observe := func(ctx context.Context) (observation, error) {
			found, err := conn.ReadApplications(ctx, string(domain.UnitName(name).Application()))
			unit := unitsByName(found...)[name]
			if unit == nil {
				return observation{}, err
			}
			machines, err := readMachinesOf(ctx, conn, unit)
			return observation{record: unitRecord(found[0], unit, machines), failure: needsOperator(unit)}, err
		}
		return awaited{"unit " + name, Goal{WatchUnits: &musterv1.WatchApplicationsRequest{Model: conn.Model}}, observe}
	})
}

func readMachinesOf(ctx context.Context, conn *command.Conn, units ...*musterv1.Unit) (map[string]*musterv1.Machine, error) {
	if len(units) == 0 {
		return nil, nil
	}
	status, err := conn.ReadStatus(ctx, conn.Model, machineIDs(units)...)
	return describe.ByID(status.GetMachines()), err
}
