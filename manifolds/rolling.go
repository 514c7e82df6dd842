package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/internal/machine/unithost"
	"github.com/muster-ha/muster/workers/apiserver"
	"github.com/muster-ha/muster/workers/deployer"
	"github.com/muster-ha/muster/workers/rebooter"
	"github.com/muster-ha/muster/workers/roller"
)

// This file starts the two workers of rolling operations: every machine's, and the leader's.

func startRebooter(_ context.Context, in inputs) (worker.Worker, error) {
	host, feed := input[*deployer.Worker](in, deployerName).Host(), in.apiCaller().Units()
	boot, err := unithost.ReadBoot(host.Files)
	if err != nil {
		return nil, err
	}
	return rebooter.New(rebooter.Config{
		Assignment: in.apiCaller().Assignment,
		Attached: func() (bool, <-chan struct{}) {
			roster, changed := feed.Roster()
			return roster != nil, changed
		},
		Boot: boot, Lock: host.Lock, Reboot: host.Reboot, ReportFailure: in.apiCaller().Client().Agent().ReportRebootFailure,
		Clock: in.clock, Logger: in.logger,
	})
}

func startRoller(_ context.Context, in inputs) (worker.Worker, error) {
	return roller.New(roller.Config{
		Leader: in.leader(), Presence: in.presence(), Unreachable: in.replica().Unreachable,
		Relay: input[*apiserver.Worker](in, apiServerName).Relay, Power: in.clouds(), Clock: in.clock, Logger: in.logger,
	})
}
