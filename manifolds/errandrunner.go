package manifolds

import (
	"context"
	"os"
	"os/user"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/agent"
	"github.com/muster-ha/muster/workers/errandrunner"
)

func startErrandRunner(ctx context.Context, in inputs) (worker.Worker, error) {
	environment := append(os.Environ(), "MUSTER_MACHINE_ID="+string(in.agent().Get().Machine.ID))
	// systemd gives a service no HOME, and many programs need one.
	if self, err := user.Current(); err == nil && os.Getenv("HOME") == "" {
		environment = append(environment, "HOME="+self.HomeDir)
	}
	return errandrunner.New(errandrunner.Config{
		API:         in.apiCaller().Client().Errands(),
		Tickets:     in.apiCaller().Tickets(),
		JournalDir:  in.agent().Dir().Path("errands"),
		Environment: environment,
		Engine:      agent.EngineOf(ctx),
		Clock:       in.clock,
		Logger:      in.logger,
	})
}
