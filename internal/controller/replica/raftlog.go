package replica

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/juju/clock"
)

// repeatAfter spaces out raft's complaints, which come many times a second
// while a member is down.
const repeatAfter = 30 * time.Second

func newRaftLogger(logger *slog.Logger, clk clock.Clock) hclog.Logger {
	intercepting := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	intercepting.RegisterSink(&raftSink{logger: logger, clock: clk, lastLogged: map[string]time.Time{}})
	return intercepting
}

type raftSink struct {
	logger *slog.Logger
	clock  clock.Clock

	mu         sync.Mutex
	lastLogged map[string]time.Time
}

func (s *raftSink) Accept(_ string, from hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	switch {
	case from == hclog.Info:
		level = slog.LevelInfo
	case from > hclog.Info && s.isFirstLately(message):
		level = slog.LevelWarn
	}
	if !s.logger.Enabled(context.Background(), level) {
		return
	}
	texts := make([]any, len(args))
	for i, arg := range args {
		if format, ok := arg.(hclog.Format); ok && len(format) > 0 {
			arg = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
		texts[i] = fmt.Sprint(arg)
	}
	s.logger.Log(context.Background(), level, message, texts...)
}

func (s *raftSink) isFirstLately(message string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.Now()
	if logged, ever := s.lastLogged[message]; ever && now.Sub(logged) < repeatAfter {
		return false
	}
	s.lastLogged[message] = now
	return true
}
