package remotecmd

import (
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/core/domain"
)

const plainFormat = "plain"

type status string

const (
	completed   status = "completed"
	failed      status = "failed"
	timedOut    status = "timed-out"
	interrupted status = "interrupted"
	notRun      status = "not-run"
	unknown     status = "unknown"
)

type results map[execTarget]result

type result struct {
	ID      string           `json:"id"                yaml:"id"`
	Machine domain.MachineID `json:"machine,omitempty" yaml:"machine,omitempty"`
	Unit    domain.UnitName  `json:"unit,omitempty"    yaml:"unit,omitempty"`
	Status  status           `json:"status"            yaml:"status"`
	Message machineText      `json:"message,omitempty" yaml:"message,omitempty"`
	Results commandOutput    `json:"results"           yaml:"results"`
	// Operation is set with --rolling.
	Operation string `json:"operation,omitempty" yaml:"operation,omitempty"`

	label  string
	stdout []byte
}

// commandOutput is what a command produced.
type commandOutput struct {
	ReturnCode     *int32      `json:"return-code,omitempty"     yaml:"return-code,omitempty"`
	Stdout         machineText `json:"stdout,omitempty"          yaml:"stdout,omitempty"`
	StdoutEncoding string      `json:"stdout-encoding,omitempty" yaml:"stdout-encoding,omitempty"`
	StdoutDropped  uint64      `json:"stdout-dropped,omitempty"  yaml:"stdout-dropped,omitempty"`
	Stderr         machineText `json:"stderr,omitempty"          yaml:"stderr,omitempty"`
	StderrEncoding string      `json:"stderr-encoding,omitempty" yaml:"stderr-encoding,omitempty"`
	StderrDropped  uint64      `json:"stderr-dropped,omitempty"  yaml:"stderr-dropped,omitempty"`
}

// machineText is exact in JSON, whose escapes cover all that could steer a
// terminal. The YAML encoder's do not.
type machineText string

// MarshalYAML implements yaml.Marshaler.
func (t machineText) MarshalYAML() (any, error) { return termsafe.Text(string(t)), nil }

func resultOf(id execTarget, answer *musterv1.ExecResult, labelled bool) result {
	r := result{Message: machineText(answer.GetMessage()), stdout: answer.GetStdout().GetData()}
	if id.isUnit() {
		r.Unit = domain.UnitName(id)
	} else {
		r.Machine = domain.MachineID(id)
	}
	if labelled {
		r.label = string(id) + ": "
	}
	r.Results.StdoutDropped, r.Results.StderrDropped = answer.GetStdout().GetDropped(), answer.GetStderr().GetDropped()
	r.Results.Stdout, r.Results.StdoutEncoding = encode(answer.GetStdout())
	r.Results.Stderr, r.Results.StderrEncoding = encode(answer.GetStderr())
	switch code := answer.GetExitCode(); answer.GetOutcome() {
	case musterv1.ExecOutcome_EXEC_OUTCOME_EXITED:
		r.Status, r.Results.ReturnCode = completed, &code
		if code != 0 {
			r.Status, r.Message = failed, machineText(fmt.Sprintf("exit code %d", code))
		}
	case musterv1.ExecOutcome_EXEC_OUTCOME_TIMED_OUT:
		r.Status = timedOut
	case musterv1.ExecOutcome_EXEC_OUTCOME_INTERRUPTED:
		r.Status = interrupted
	case musterv1.ExecOutcome_EXEC_OUTCOME_NOT_RUN:
		r.Status = notRun
	default:
		r.Status = unknown
	}
	return r
}

func encode(output *musterv1.ExecOutput) (text machineText, encoding string) {
	if utf8.Valid(output.GetData()) {
		return machineText(output.GetData()), ""
	}
	return machineText(base64.StdEncoding.EncodeToString(output.GetData())), "base64"
}

// lines makes one of the result's streams fit to show. No machine can pass
// its output off as another's, since every line gets the label.
func (r result) lines(stream []byte) string {
	if r.label == "" {
		return termsafe.Text(string(stream))
	}
	var text strings.Builder
	for line := range strings.Lines(termsafe.Text(string(stream))) {
		text.WriteString(r.label + strings.TrimSuffix(line, "\n") + "\n")
	}
	return text.String()
}

func writePlain(w io.Writer, all results) error {
	for _, id := range slices.SortedFunc(maps.Keys(all), execTarget.compare) {
		if _, err := io.WriteString(w, all[id].lines(all[id].stdout)); err != nil {
			return err
		}
	}
	return nil
}
