package logging

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// MaxMessage and MaxModule bound a record's text, in bytes.
	MaxMessage = 4 << 10
	MaxModule  = 256

	outboxSize = 1 << 20
	batchSize  = 64 << 10
	// recordOverhead is about what a record takes in memory, beside its text.
	recordOverhead = 200
)

// Outbox is a bounded queue of records. When it is full the oldest are dropped,
// and the next batch begins by saying how many.
type Outbox struct {
	waiting notify.Signal

	mu       sync.Mutex
	records  []*musterv1.LogRecord
	size     int
	sequence int64
	dropped  int
	// lastDropped gives its time and sequence number to the record that reports the loss.
	lastDropped *musterv1.LogRecord
	// delivered is the sequence number of the last record that a controller took. progress closes when it grows.
	delivered int64
	progress  chan struct{}
}

func newOutbox() *Outbox { return &Outbox{waiting: notify.NewSignal(), progress: make(chan struct{})} }

// Waiting yields when there is something to take.
func (o *Outbox) Waiting() <-chan struct{} { return o.waiting }

func (o *Outbox) add(at time.Time, level slog.Level, module string, unit domain.UnitName, message string) {
	record := &musterv1.LogRecord{
		Time: timestamppb.New(at), Level: WireLevel(level), Module: module, Unit: string(unit), Message: Clip(message, MaxMessage),
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sequence++
	record.Sequence = o.sequence
	o.records, o.size = append(o.records, record), o.size+sizeOf(record)
	for o.size > outboxSize {
		o.lastDropped = o.pop()
		o.dropped++
	}
	o.waiting.Notify()
}

// Take removes and returns the oldest records, as many as make one small call.
func (o *Outbox) Take() (batch []*musterv1.LogRecord) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.dropped > 0 {
		batch = append(batch, &musterv1.LogRecord{
			Time: o.lastDropped.GetTime(), Sequence: o.lastDropped.GetSequence(), Level: musterv1.LogLevel_LOG_LEVEL_WARNING, Module: "log-sender",
			Message: fmt.Sprintf("dropped %d records that could not be sent in time; the machine's own log has them", o.dropped),
		})
		o.dropped, o.lastDropped = 0, nil
	}
	for full := o.size; len(o.records) > 0 && full-o.size < batchSize; {
		batch = append(batch, o.pop())
	}
	if len(o.records) > 0 {
		o.waiting.Notify()
	} else {
		o.records = nil
	}
	return batch
}

// Delivered notes that a controller has taken a batch.
func (o *Outbox) Delivered(batch []*musterv1.LogRecord) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, record := range batch {
		o.delivered = max(o.delivered, record.GetSequence())
	}
	close(o.progress)
	o.progress = make(chan struct{})
}

// awaitDelivery returns when the records added so far have been delivered, or ctx ends.
func (o *Outbox) awaitDelivery(ctx context.Context) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for last := o.sequence; o.delivered < last && ctx.Err() == nil; {
		progress := o.progress
		o.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
		o.mu.Lock()
	}
}

func (o *Outbox) pop() *musterv1.LogRecord {
	record := o.records[0]
	o.records[0], o.records, o.size = nil, o.records[1:], o.size-sizeOf(record)
	return record
}

func sizeOf(record *musterv1.LogRecord) int { return len(record.GetMessage()) + recordOverhead }

// Clip returns valid UTF-8 of at most limit bytes, which shows if it was cut.
func Clip(text string, limit int) string {
	const mark = "..."
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) > limit {
		return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
	}
	return text
}

// WireLevel returns the API's name for a level.
func WireLevel(level slog.Level) musterv1.LogLevel {
	switch {
	case level < slog.LevelDebug:
		return musterv1.LogLevel_LOG_LEVEL_TRACE
	case level < slog.LevelInfo:
		return musterv1.LogLevel_LOG_LEVEL_DEBUG
	case level < slog.LevelWarn:
		return musterv1.LogLevel_LOG_LEVEL_INFO
	case level < slog.LevelError:
		return musterv1.LogLevel_LOG_LEVEL_WARNING
	case level == slog.LevelError:
		return musterv1.LogLevel_LOG_LEVEL_ERROR
	default:
		return musterv1.LogLevel_LOG_LEVEL_CRITICAL
	}
}
