package apiserver

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"
	"golang.org/x/time/rate"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/store"
)

const (
	// maxRequestSize bounds one message.
	maxRequestSize = 1 << 20
	// longestJoinWait is how long a joiner is kept waiting rather than sent away.
	longestJoinWait = 3 * time.Second
)

// limitSize refuses, unread, a call that declares too long a body. Connect
// bounds each message of the others as it reads it.
func (s *server) limitSize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		isStream := strings.HasPrefix(request.Header.Get("Content-Type"), "application/connect+")
		if !isStream && request.ContentLength > maxRequestSize {
			s.refuse(w, request, connect.NewError(connect.CodeResourceExhausted,
				errors.Errorf("the request is %d bytes, and the limit is %d (1 MiB)", request.ContentLength, maxRequestSize)))
			return
		}
		next.ServeHTTP(w, request)
	})
}

// joinLimiter is one controller's token bucket for joins.
type joinLimiter struct {
	mu     sync.Mutex
	bucket *rate.Limiter
}

// book gives a joiner a turn, after a wait. If the wait would be too long it
// takes nothing from the bucket.
func (l *joinLimiter) book(now time.Time, burst int, interval time.Duration) (wait time.Duration, booked bool) {
	if burst == 0 {
		return 0, true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bucket == nil || l.bucket.Burst() != burst || l.bucket.Limit() != rate.Every(interval) {
		l.bucket = rate.NewLimiter(rate.Every(interval), burst)
	}
	turn := l.bucket.ReserveN(now, 1)
	if wait = turn.DelayFrom(now); wait > longestJoinWait {
		turn.CancelAt(now)
		return wait, false
	}
	return wait, true
}

// awaitTurnToJoin comes after admission, so only a good token uses up a turn.
func (s *server) awaitTurnToJoin(ctx context.Context) error {
	cluster, err := store.Read(ctx, s.store, store.Reader.Cluster)
	if err != nil {
		return err
	}
	settings := cluster.Settings()
	wait, booked := s.joins.book(s.Clock.Now(), settings.JoinBurst, settings.JoinInterval)
	if booked {
		return loop.Pause(ctx, s.Clock, wait, nil)
	}
	seconds := int(math.Ceil(wait.Seconds()))
	refusal := connect.NewError(connect.CodeResourceExhausted, errors.Errorf(
		"too many machines are joining (agent-ratelimit-max is %d, agent-ratelimit-rate is %s); retry in %ds",
		settings.JoinBurst, settings.JoinInterval, seconds))
	refusal.Meta().Set("Retry-After", strconv.Itoa(seconds))
	return refusal
}
