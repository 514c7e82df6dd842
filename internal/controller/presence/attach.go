package presence

import (
	"slices"
	"time"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/core/domain"
)

// duplicateShownFor outlasts the longest pause between a refused agent's tries.
const duplicateShownFor = 15 * time.Second

// Claim is sent by an agent process that wants to attach as a machine. Only one process
// at a time may: a copy of a machine's data folder has the same certificate.
type Claim struct {
	Machine domain.MachineKey `json:"machine"`
	Process api.AgentProcess  `json:"process"`
	// Address is the host that it called from.
	Address string `json:"address,omitempty"`
	// Controller means that the machine has the controller role.
	Controller bool `json:"controller,omitempty"`
	// Silent are the runs that have been probed for this request, and did not answer.
	Silent []string `json:"silent,omitempty"`
}

// Stream returns the stream that the request would become.
func (r Claim) Stream() Stream {
	return Stream{Machine: r.Machine, Run: r.Process.Run, Folder: r.Process.Folder}
}

// Decision is what to do with a request.
type Decision string

// The decisions.
const (
	Admit Decision = "admit"
	// Refuse means that the agent is a duplicate.
	Refuse Decision = "refuse"
	// Wait means that the machine's own agent may yet return.
	Wait Decision = "wait"
	// Probe means that another process has a stream, which may be left over from
	// before a reboot or a partition. If that process answers, the newcomer is a
	// duplicate. If not, the request is made again with that process in Silent.
	Probe Decision = "probe"
)

// Verdict is the leader's answer to a request.
type Verdict struct {
	Decision Decision `json:"decision"`
	// Holder is the stream to probe, and Member the controller that has it.
	Holder Stream          `json:"holder,omitzero"`
	Member domain.MemberID `json:"member,omitempty"`
}

// Admission is what came of a request, on the controller where it was made.
type Admission struct {
	Verdict
	// The rest is set only if it was admitted. Superseded closes if the stream is
	// to end; Detach must be called when it has.
	Superseded <-chan struct{}
	Detach     func()
}

// Answer applies a report, and decides its requests.
func (t *Table) Answer(from domain.MemberID, report Report, now time.Time) Reply {
	reply := Reply{Taken: t.Apply(from, report, now)}
	// Nobody waits for the answer to a report that has been overtaken.
	if !reply.Taken || t.sources[from].sequence != report.Sequence {
		return reply
	}
	for _, request := range report.Requests {
		reply.Verdicts = append(reply.Verdicts, t.judge(from, request, now))
	}
	contested := t.sources[from].contested
	for agent := range contested {
		before := len(reply.Superseded)
		for _, a := range t.record(agent).attachments {
			if a.member == from && a.superseded {
				reply.Superseded = append(reply.Superseded, Stream{Machine: agent, Run: a.run})
			}
		}
		if len(reply.Superseded) == before {
			delete(contested, agent)
		}
	}
	return reply
}

func (t *Table) judge(from domain.MemberID, request Claim, now time.Time) Verdict {
	known := t.records[request.Machine]
	if known == nil {
		known = &record{grace: t.warmUntil()}
	}
	verdict := known.decide(request, now)
	switch verdict.Decision {
	case Admit:
		holder := t.attach(from, request.Stream(), now)
		holder.superseded = false
		r := t.record(request.Machine)
		t.supersedeOthers(r, *holder)
		// The duplicate may have been restarted, so it is not known by its run.
		if r.duplicate != nil && r.duplicate.address == request.Address && r.duplicate.folder == request.Process.Folder {
			r.duplicate = nil
		}
	case Refuse:
		t.record(request.Machine).duplicate = &duplicate{address: request.Address, folder: request.Process.Folder, until: now.Add(duplicateShownFor)}
	default:
	}
	return verdict
}

// decide lets the first agent keep the machine's identity for as long as it
// answers, and for as long as it may be restarting or finding another controller.
func (r *record) decide(request Claim, now time.Time) Verdict {
	process := request.Process
	isCopy := process.Folder == api.CopiedFolder
	if isCopy && process.Refused {
		// It is known not to be the machine, so it must not answer for it while the original is off.
		return Verdict{Decision: Refuse}
	}
	holder, hasHolder := r.holder(request.Silent)
	state := r.state(now)
	copyGotInFirst := hasHolder && holder.folder == api.CopiedFolder && process.Folder == api.OriginalFolder
	originalMayReturn := r.holderFolder == api.OriginalFolder && !state.Down()
	switch {
	case hasHolder && holder.run == process.Run:
		return Verdict{Decision: Admit}
	case copyGotInFirst && !request.Controller:
		// The copy got in while the original was off. The original displaces it, except on
		// a controller, where the copy now has the newer raft log.
		return Verdict{Decision: Admit}
	case process.Refused && state != Absent:
		return Verdict{Decision: Refuse}
	case hasHolder:
		return Verdict{Decision: Probe, Member: holder.member, Holder: Stream{Machine: request.Machine, Run: holder.run, Folder: holder.folder}}
	case isCopy && originalMayReturn:
		return Verdict{Decision: Wait}
	default:
		return Verdict{Decision: Admit}
	}
}

// holder returns the stream of the process that speaks for the machine. Of
// several, that is one from the original folder, and then the oldest.
func (r *record) holder(except []string) (first attachment, found bool) {
	for _, a := range r.attachments {
		eligible := a.run != "" && !a.superseded && !slices.Contains(except, a.run)
		if eligible && (!found || a.precedes(first)) {
			first, found = a, true
		}
	}
	return first, found
}

func (a attachment) precedes(other attachment) bool {
	if isCopy := a.folder == api.CopiedFolder; isCopy != (other.folder == api.CopiedFolder) {
		return !isCopy
	}
	return a.since.Before(other.since)
}

// keepFirst settles between processes that were both let in, as when one came
// before a new leader had heard of the other. The loser attaches again, so a
// holder that is no longer alive is found out by a probe.
func (t *Table) keepFirst(r *record) {
	if holder, hasHolder := r.holder(nil); hasHolder {
		t.supersedeOthers(r, holder)
	}
}

func (t *Table) supersedeOthers(r *record, holder attachment) {
	r.holderFolder = holder.folder
	for i, a := range r.attachments {
		if a.run != "" && a.run != holder.run {
			r.attachments[i].superseded = true
			t.sources[a.member].contested[r.last.Machine] = struct{}{}
		}
	}
}
