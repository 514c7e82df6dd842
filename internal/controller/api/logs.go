package api

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/logstore"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/logging"
)

// ErrNoLeader refuses a call that needs no barrier. The client is told of it as of a lack of quorum.
var ErrNoLeader = apierror.New(apierror.Unavailable, "this controller knows of no leader")

const (
	maxLogBatch = 1000
	maxLogPage  = 500
	// logSkew is how far ahead an agent's clock is believed. A record from the
	// future would stay at the end of the log until then.
	logSkew = time.Minute

	logPings       = 3
	logPageTimeout = 20 * time.Second
	logTailTimeout = 3 * time.Second
	logPollEvery   = 200 * time.Millisecond
	longestLogWait = 20 * time.Second
)

// LogService stores agents' logs on this controller, and reads them back from all.
type LogService struct {
	Store   *store.Store
	Replica Members
	Clock   clock.Clock

	unitMachines logstore.UnitMachines
}

func (s *LogService) SendLogs(ctx context.Context, request *musterv1.SendLogsRequest) (*musterv1.SendLogsResponse, error) {
	if len(request.GetRecords()) > maxLogBatch {
		return nil, domain.NotValidf("a call may carry at most %d records", maxLogBatch)
	}
	machine, now := CallerOf(ctx).Machine, s.Clock.Now()
	// The local replica will do: a barrier would make each batch of logs a write to raft.
	units, err := store.Read(ctx, s.Store, func(r store.Reader) ([]domain.Unit, error) { return r.UnitsOn(machine) })
	if err != nil {
		return nil, errors.WithType(errors.Annotate(err, "reading the machine's units"), apierror.Unavailable)
	}
	s.unitMachines.Remember(units)
	batch := logstore.Batch{Model: machine.Model}
	for _, record := range request.GetRecords() {
		entity, message := s.unitMachines.Attribute(machine, record)
		at := record.GetTime().AsTime()
		if at.Unix() <= 0 || at.After(now.Add(logSkew)) {
			at = now
		}
		batch.Records = append(batch.Records, logstore.Record{
			Key:     logstore.Key{Time: at.UnixNano(), Entity: entity, Sequence: record.GetSequence()},
			Level:   min(max(record.GetLevel(), musterv1.LogLevel_LOG_LEVEL_TRACE), musterv1.LogLevel_LOG_LEVEL_CRITICAL),
			Module:  logging.Clip(record.GetModule(), logging.MaxModule),
			Message: logging.Clip(message, logging.MaxMessage),
		})
	}
	if _, err := peer.Call(ctx, s.Replica.Peers(), s.Replica.Member(), logstore.AppendMethod, batch); err != nil {
		// An error of no kind would be logged, and so make more logs.
		return nil, errors.WithType(errors.Annotate(err, "storing logs"), apierror.Unavailable)
	}
	return &musterv1.SendLogsResponse{}, nil
}

// logCursor is how far a reader has come. The client keeps it, so that any
// controller can carry on.
type logCursor struct {
	Model domain.ModelUUID `json:"model"`
	// Since is when the first page was asked for.
	Since int64 `json:"since"`
	// Positions leaves out the controllers that have yet to answer.
	Positions map[domain.MemberID]*int64 `json:"positions"`
	// Last is the last record of the last page.
	Last        *logstore.Key `json:"last,omitempty"`
	Unreachable []string      `json:"unreachable,omitempty"`
}

func parseLogCursor(encoded []byte) (cursor logCursor, err error) {
	if err := json.Unmarshal(encoded, &cursor); err != nil || cursor.Positions == nil {
		return cursor, domain.NotValidf("the cursor is not one that ReadLogs or FollowLogs returned")
	}
	return cursor, nil
}

// ModelOfLogCursor returns the model whose logs a cursor reads, or "" if it is no cursor.
func ModelOfLogCursor(encoded []byte) domain.ModelUUID {
	cursor, _ := parseLogCursor(encoded)
	return cursor.Model
}

func (s *LogService) ReadLogs(ctx context.Context, request *musterv1.ReadLogsRequest) (*musterv1.ReadLogsResponse, error) {
	if _, err := staleness(ctx, request.GetAllowStale()); err != nil {
		return nil, err
	}
	filter, err := logstore.ParseFilter(request.GetFilter())
	if err != nil {
		return nil, err
	}
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	controllers, err := store.Read(ctx, s.Store, store.Reader.Controllers)
	if err != nil {
		return nil, err
	}
	cursor := logCursor{Model: setting.Model.UUID, Since: s.Clock.Now().UnixNano(), Positions: map[domain.MemberID]*int64{}}
	members := controllers.Membership.IDs()
	if len(request.GetCursor()) == 0 {
		members, err = s.respondingMembers(ctx, members)
	} else {
		if cursor, err = parseLogCursor(request.GetCursor()); err == nil && cursor.Model != setting.Model.UUID {
			err = domain.NotValidf("the cursor is for another model than %q", setting.Model.Name)
		}
		// One that has missed a page would carry on with a gap.
		members = slices.DeleteFunc(members, func(member domain.MemberID) bool {
			machine, _ := controllers.ByMember(member)
			return cursor.Positions[member] == nil || slices.Contains(cursor.Unreachable, string(machine.Key.ID))
		})
	}
	if err != nil {
		return nil, err
	}
	limit := pageLimit(request.GetLimit(), maxLogPage)
	answers := peer.AskWithin(ctx, logPageTimeout, members, func(ctx context.Context, member domain.MemberID) (logstore.Answer, error) {
		return peer.Call(ctx, s.Replica.Peers(), member, logstore.PageMethod, logstore.PageQuery{
			Query:       logstore.Query{Model: cursor.Model, Filter: filter, Limit: limit, Position: cursor.Positions[member]},
			NewestFirst: request.GetNewestFirst(), After: cursor.Last,
		})
	})
	records, more := cursor.advance(controllers, answers, request.GetNewestFirst())
	if len(records) > limit {
		records, more = records[:limit], true
	}
	if len(records) > 0 {
		cursor.Last = &records[len(records)-1].Key
	}
	encoded, err := json.Marshal(cursor)
	return &musterv1.ReadLogsResponse{Records: lists.Map(records, wireLog), More: more, Cursor: encoded, Unreachable: cursor.Unreachable}, err
}

func (s *LogService) FollowLogs(ctx context.Context, request *musterv1.FollowLogsRequest) (*musterv1.FollowLogsResponse, error) {
	filter, err := logstore.ParseFilter(request.GetFilter())
	if err != nil {
		return nil, err
	}
	cursor, err := parseLogCursor(request.GetCursor())
	if err != nil {
		return nil, err
	}
	for began, known := s.Clock.Now(), cursor.Unreachable; ; {
		if leader, _ := s.Replica.Leader(); leader == "" && !request.GetAllowStale() {
			// If only this one is cut off, the agents have moved to the others.
			return nil, ErrNoLeader
		}
		controllers, err := store.Read(ctx, s.Store, func(r store.Reader) (domain.Controllers, error) {
			if _, err := r.Model(cursor.Model); err != nil {
				return domain.Controllers{}, err
			}
			return r.Controllers()
		})
		if err != nil {
			return nil, err
		}
		answers := peer.AskWithin(ctx, logTailTimeout, controllers.Membership.IDs(), func(ctx context.Context, member domain.MemberID) (logstore.Answer, error) {
			query := logstore.Query{Model: cursor.Model, Filter: filter, Limit: maxLogPage, Position: cursor.Positions[member]}
			return peer.Call(ctx, s.Replica.Peers(), member, logstore.TailMethod, logstore.TailQuery{Query: query, Since: cursor.Since})
		})
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		records, more := cursor.advance(controllers, answers, false)
		if len(records) > 0 || more || !slices.Equal(known, cursor.Unreachable) || s.Clock.Now().Sub(began) > longestLogWait {
			encoded, err := json.Marshal(cursor)
			return &musterv1.FollowLogsResponse{Records: lists.Map(records, wireLog), Cursor: encoded, Unreachable: cursor.Unreachable}, err
		}
		if err := loop.Pause(ctx, s.Clock, logPollEvery, nil); err != nil {
			return nil, err
		}
	}
}

// advance merges the controllers' answers, and moves the cursor to them.
func (c *logCursor) advance(controllers domain.Controllers, answers map[domain.MemberID]logstore.Answer, newestFirst bool) (records []logstore.Record, more bool) {
	var parts [][]logstore.Record
	for member, answer := range answers {
		parts, more, c.Positions[member] = append(parts, answer.Records), more || answer.More, &answer.Position
	}
	c.Unreachable = unanswered(controllers, answers)
	return logstore.Merge(newestFirst, parts...), more
}

// respondingMembers leaves out the members that answer no ping, so as not to wait long for them. One that is only
// busy may miss a ping, so each gets several.
func (s *LogService) respondingMembers(ctx context.Context, members []domain.MemberID) ([]domain.MemberID, error) {
	silent, err := s.Replica.Unreachable(ctx)
	for tries := 1; tries < logPings && len(silent) > 0 && err == nil; tries++ {
		var again []domain.MemberID
		again, err = s.Replica.Unreachable(ctx)
		silent = slices.DeleteFunc(silent, func(id domain.MemberID) bool { return !slices.Contains(again, id) })
	}
	return slices.DeleteFunc(members, func(member domain.MemberID) bool { return slices.Contains(silent, member) }), err
}

// unanswered returns the ids of the machines in raft that gave no answer.
func unanswered[Answer any](controllers domain.Controllers, answers map[domain.MemberID]Answer) (ids []string) {
	for _, machine := range controllers.Machines {
		if _, answered := answers[machine.Member()]; !answered && controllers.Membership.Has(machine.Member()) {
			ids = append(ids, string(machine.Key.ID))
		}
	}
	return ids
}

func wireLog(r logstore.Record) *musterv1.LogRecord {
	return &musterv1.LogRecord{
		Entity: string(r.Entity), Time: timestamppb.New(time.Unix(0, r.Time)), Sequence: r.Sequence, Level: r.Level, Module: r.Module, Message: r.Message,
	}
}
