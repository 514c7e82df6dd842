package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/logkeeper"
	"github.com/muster-ha/muster/workers/logsender"
	"github.com/muster-ha/muster/workers/presencerecorder"
)

func startLogSender(_ context.Context, in inputs) (worker.Worker, error) {
	return logsender.New(logsender.Config{
		API:        in.apiCaller().Client().LogSink(),
		Outbox:     in.config.Logs.Outbox(),
		Assignment: in.apiCaller().Assignment,
		Clock:      in.clock,
		Logger:     in.logger,
	})
}

func startLogKeeper(ctx context.Context, in inputs) (worker.Worker, error) {
	return logkeeper.New(ctx, logkeeper.Config{Replica: in.replica(), Dir: in.agent().Dir().Replica(), Clock: in.clock, Logger: in.logger})
}

func startPresenceRecorder(_ context.Context, in inputs) (worker.Worker, error) {
	return presencerecorder.New(presencerecorder.Config{
		Replica: in.replica(), Leader: in.leader(), Presence: in.presence(), Clock: in.clock, Logger: in.logger,
	})
}
