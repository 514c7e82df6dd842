package admission

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/time/rate"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/binaries/blobs"
)

const (
	// MaxRequestSize bounds one message, in bytes.
	MaxRequestSize = 1 << 20
	// longestJoinWait is how long a joining machine is kept waiting rather than refused.
	longestJoinWait = 3 * time.Second
	maxDownloads    = 32
)

// CheckRequestSize refuses a request that declares too long a body.
func CheckRequestSize(length int64, limit int) error {
	if length > int64(limit) {
		return apierror.New(errors.QuotaLimitExceeded, "the request is %d bytes, and the limit is %d (%d MiB)", length, limit, limit>>20)
	}
	return nil
}

// DownloadLimiter paces the upgrade of a large model, whose agents all ask for
// the new binary at once.
type DownloadLimiter chan struct{}

// NewDownloadLimiter returns a limiter with no download under way.
func NewDownloadLimiter() DownloadLimiter { return make(DownloadLimiter, maxDownloads) }

// Begin refuses a download at once if too many are under way. Otherwise the caller must call end.
func (l DownloadLimiter) Begin() (end func(), err error) {
	select {
	case l <- struct{}{}:
		return func() { <-l }, nil
	default:
		return nil, errors.WithType(blobs.ErrBusy, errors.QuotaLimitExceeded)
	}
}

// JoinLimiter is one controller's token bucket for joins. Its zero value is ready to use.
type JoinLimiter struct {
	mu     sync.Mutex
	bucket *rate.Limiter
}

// Wait blocks until a machine may join: burst of them at once, and then one in each
// interval. A burst of 0 means no limit. If the wait would be too long, it returns
// a *TooManyJoinsError at once.
func (l *JoinLimiter) Wait(ctx context.Context, clk clock.Clock, burst int, interval time.Duration) error {
	wait, reserved := l.reserve(clk.Now(), burst, interval)
	if !reserved {
		return errors.WithType(&TooManyJoinsError{Burst: burst, Interval: interval, RetrySeconds: int(math.Ceil(wait.Seconds()))}, errors.QuotaLimitExceeded)
	}
	return loop.Pause(ctx, clk, wait, nil)
}

// reserve takes nothing from the bucket if the wait would be too long.
func (l *JoinLimiter) reserve(now time.Time, burst int, interval time.Duration) (wait time.Duration, reserved bool) {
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

// TooManyJoinsError refuses a join, and says when to try again.
type TooManyJoinsError struct {
	Burst        int
	Interval     time.Duration
	RetrySeconds int
}

func (e *TooManyJoinsError) Error() string {
	return fmt.Sprintf("too many machines are joining (agent-ratelimit-max is %d, agent-ratelimit-rate is %s); retry in %ds", e.Burst, e.Interval, e.RetrySeconds)
}
