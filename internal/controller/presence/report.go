package presence

import (
	"encoding/json"
	"time"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Report is one controller's update on the agents attached to it.
type Report struct {
	// Run is new each time the controller starts afresh; Sequence counts within it.
	Run      string `json:"run"`
	Sequence uint64 `json:"sequence"`
	// Whole means that Up is every agent, and not just the changes.
	Whole bool `json:"whole,omitempty"`
	// Up have a stream there, or a request. Down have neither.
	Up   []domain.MachineKey `json:"up,omitempty"`
	Down []domain.MachineKey `json:"down,omitempty"`

	// Detailed means that the report has the fields below. Release 0.1.0 does not.
	Detailed bool `json:"detailed,omitempty"`
	// Streams are all the admitted streams of the agents in Up.
	Streams []Stream `json:"streams,omitempty"`
	// Requests to attach wait for the leader's verdict.
	Requests []Claim `json:"claims,omitempty"`
}

// Stream is an agent process's attachment to a controller.
type Stream struct {
	Machine domain.MachineKey `json:"machine"`
	// Run names the agent process.
	Run    string     `json:"run"`
	Folder api.Folder `json:"folder,omitempty"`
	// Age is how long it has been open.
	Age time.Duration `json:"age,omitempty"`
}

// Reply is the leader's answer to a report.
type Reply struct {
	// Taken is false if the report is a change to something that the table has
	// not seen, and the whole is needed.
	Taken bool `json:"taken"`
	// Verdicts has one for each request, unless the leader runs release 0.1.0.
	Verdicts []Verdict `json:"verdicts,omitempty"`
	// Superseded are the reporter's streams that are to end, since another agent
	// process now speaks for their machine.
	Superseded []Stream `json:"superseded,omitempty"`
}

// wholeReply is a Reply with the usual encoding.
type wholeReply Reply

// MarshalJSON writes a reply that has nothing but Taken as a bare boolean, which
// is all that release 0.1.0 reads and writes.
func (r Reply) MarshalJSON() ([]byte, error) {
	if len(r.Verdicts)+len(r.Superseded) == 0 {
		return json.Marshal(r.Taken)
	}
	return json.Marshal(wholeReply(r))
}

// UnmarshalJSON reads either form.
func (r *Reply) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &r.Taken) == nil {
		return nil
	}
	return json.Unmarshal(data, (*wholeReply)(r))
}
