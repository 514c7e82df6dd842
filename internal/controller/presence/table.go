package presence

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Table is what the leader knows of every agent, during one term. It is not safe for concurrent use.
type Table struct {
	began   time.Time
	sources map[domain.MemberID]*source
	records map[domain.MachineKey]*record
	// controllers are the machines that were members of raft at the last SetControllers.
	controllers []domain.MachineKey
	// changes have yet to be taken.
	changes []Change
	// swept is the time of the last sweep, and version counts the changes that sweeps have found.
	swept   time.Time
	version uint64
}

// source is a controller that reports.
type source struct {
	run      string
	sequence uint64
	heard    time.Time
	agents   map[domain.MachineKey]struct{}
	// contested are those of the agents that may have a superseded stream there.
	contested map[domain.MachineKey]struct{}
	// most is how many agents it has had at once.
	most int
}

// NewTable returns the table of a term that begins now.
func NewTable(now time.Time) *Table {
	return &Table{began: now, sources: map[domain.MemberID]*source{}, records: map[domain.MachineKey]*record{}}
}

// warmUntil is when every agent has had time to find this leader's controllers.
func (t *Table) warmUntil() time.Time { return t.began.Add(reattachGrace) }

// record returns an agent's record, which it adds if need be.
func (t *Table) record(agent domain.MachineKey) *record {
	r := t.records[agent]
	if r == nil {
		r = &record{grace: t.warmUntil(), last: Change{Machine: agent}}
		t.records[agent] = r
	}
	return r
}

func (t *Table) update(r *record, now time.Time) {
	if r.update(now) {
		t.changes = append(t.changes, r.last)
	}
}

// TakeChanges returns, once, each change that the table has found.
func (t *Table) TakeChanges() []Change {
	changes := t.changes
	t.changes = nil
	return changes
}

// Expect lists the agents that had started before the term began, so that the
// table can say since when one is down that never attaches.
func (t *Table) Expect(agents []domain.MachineKey) {
	for _, agent := range agents {
		t.record(agent)
	}
}

// Load takes in what earlier leaders found. An agent that was down stays so
// until it attaches, and is absent once every controller has had time to report it.
func (t *Table) Load(changes []Change) {
	for _, change := range changes {
		r := t.records[change.Machine]
		if r == nil || !change.At.After(r.last.At) {
			continue
		}
		// An agent that has been seen in this term keeps the grace that it was given then.
		graceIfDown := t.began.Add(hangUpGrace)
		if unseen := r.grace.Equal(t.warmUntil()) || r.grace.Equal(graceIfDown); unseen {
			if r.grace = t.warmUntil(); change.Down {
				r.grace = graceIfDown
			}
		}
		r.last = change
	}
}

// BeginGeneration is Load for a cluster that has just been recovered or
// restored. It has seen none of the agents that it inherited, so each is down
// until it attaches. They get the usual time to do so, except for the former
// controllers, whose loss is the reason for a new generation.
func (t *Table) BeginGeneration(inherited, formerControllers []domain.MachineKey) {
	for _, agent := range inherited {
		if r := t.record(agent); len(r.attachments) == 0 && r.last.At.IsZero() {
			r.last.At, r.last.Down = t.began.UTC(), true
			t.changes = append(t.changes, r.last)
			if slices.Contains(formerControllers, agent) {
				r.grace = t.began
			}
		}
	}
}

// SetControllers tells the table which machines are members of raft, and for
// each, whether it has been silent for long enough to be shown as down.
func (t *Table) SetControllers(silent map[domain.MachineKey]bool, now time.Time) {
	for _, agent := range t.controllers {
		t.record(agent).controller = false
	}
	t.controllers = slices.Collect(maps.Keys(silent))
	for agent, isSilent := range silent {
		r := t.record(agent)
		if r.controller, r.silentUntil = true, (time.Time{}); isSilent {
			r.silentUntil = now.Add(reattachGrace)
		}
	}
}

// Apply takes in a report. It returns false if that is a change to something
// the table has not seen, and the whole is needed.
func (t *Table) Apply(from domain.MemberID, report Report, now time.Time) bool {
	t.expire(now)
	known := t.sources[from]
	sameRun := known != nil && known.run == report.Run
	switch {
	case sameRun && report.Sequence <= known.sequence:
		return true
	case report.Whole && known == nil:
		known = &source{agents: map[domain.MachineKey]struct{}{}, contested: map[domain.MachineKey]struct{}{}}
		t.sources[from] = known
	case !report.Whole && (!sameRun || report.Sequence != known.sequence+1):
		return false
	}
	known.run, known.sequence, known.heard = report.Run, report.Sequence, now

	streams := make(map[domain.MachineKey][]Stream, len(report.Up))
	for _, agent := range report.Up {
		if streams[agent] = nil; !report.Detailed {
			streams[agent] = []Stream{{Machine: agent}}
		}
	}
	for _, stream := range report.Streams {
		streams[stream.Machine] = append(streams[stream.Machine], stream)
	}
	if report.Whole {
		for agent := range known.agents {
			if len(streams[agent]) == 0 {
				t.setStreams(from, agent, nil, now, reattachGrace)
			}
		}
	}
	for agent, open := range streams {
		t.setStreams(from, agent, open, now, hangUpGrace+ReturnWindow(known.most))
	}
	for _, agent := range report.Down {
		t.setStreams(from, agent, nil, now, hangUpGrace+ReturnWindow(known.most))
	}
	return true
}

// setStreams records all of an agent's streams on one controller. If that ends
// one, the agent has grace to open another.
func (t *Table) setStreams(member domain.MemberID, agent domain.MachineKey, open []Stream, now time.Time, grace time.Duration) {
	if r := t.records[agent]; r != nil {
		before := len(r.attachments)
		r.attachments = slices.DeleteFunc(r.attachments, func(a attachment) bool {
			return a.member == member && !slices.ContainsFunc(open, func(s Stream) bool { return s.Run == a.run })
		})
		if len(r.attachments) < before {
			r.grace = now.Add(grace)
		}
	}
	if len(open) == 0 {
		delete(t.sources[member].agents, agent)
		return
	}
	for _, stream := range open {
		t.attach(member, stream, now)
	}
	t.keepFirst(t.records[agent])
}

// attach records a stream, unless it is known, and returns it.
func (t *Table) attach(member domain.MemberID, stream Stream, now time.Time) *attachment {
	if r := t.records[stream.Machine]; r != nil {
		if i := slices.IndexFunc(r.attachments, func(a attachment) bool { return a.member == member && a.run == stream.Run }); i >= 0 {
			return &r.attachments[i]
		}
		// An outage that nobody has asked about must be recorded too.
		t.update(r, now)
	}
	r, known := t.record(stream.Machine), t.sources[member]
	r.attachments = append(r.attachments, attachment{member: member, run: stream.Run, folder: stream.Folder, since: now.Add(-stream.Age)})
	r.silentUntil = time.Time{}
	t.update(r, now)
	known.agents[stream.Machine] = struct{}{}
	known.most = max(known.most, len(known.agents))
	return &r.attachments[len(r.attachments)-1]
}

func (t *Table) expire(now time.Time) {
	for member, known := range t.sources {
		if now.Sub(known.heard) > sourceTimeout {
			for agent := range known.agents {
				t.setStreams(member, agent, nil, now, reattachGrace)
			}
			delete(t.sources, member)
		}
	}
}

// Prune forgets the absent agents, other than those of the running machines.
func (t *Table) Prune(now time.Time, running ...domain.MachineKey) {
	if now.Before(t.warmUntil()) {
		return
	}
	kept := make(map[domain.MachineKey]bool, len(running))
	for _, agent := range running {
		kept[agent] = true
	}
	maps.DeleteFunc(t.records, func(agent domain.MachineKey, r *record) bool { return !kept[agent] && r.state(now) == Absent })
}

// Snapshot returns the state of some of a model's agents, or of all if none is named.
func (t *Table) Snapshot(model domain.ModelUUID, ids []domain.MachineID, now time.Time) Snapshot {
	t.expire(now)
	snapshot := newSnapshot(Absent)
	if now.Before(t.warmUntil()) {
		snapshot.Otherwise = Expected
	}
	add := func(id domain.MachineID, r *record) {
		t.update(r, now)
		snapshot.States[id] = r.state(now)
		if !r.last.At.IsZero() {
			snapshot.Since[id] = r.last.At
		}
		if r.duplicate != nil && now.Before(r.duplicate.until) {
			snapshot.Duplicates[id] = r.duplicate.address
		}
	}
	for _, id := range ids {
		if r := t.records[domain.MachineKey{Model: model, ID: id}]; r != nil {
			add(id, r)
		}
	}
	if len(ids) > 0 {
		return snapshot
	}
	for agent, r := range t.records {
		if agent.Model == model {
			add(agent.ID, r)
		}
	}
	return snapshot
}
