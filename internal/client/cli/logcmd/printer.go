package logcmd

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// remembered is how many records back a repeat is sure to be noticed.
const remembered = 50000

type recordID struct {
	entity         string
	time, sequence int64
}

// printer writes log records, one a line, and each once.
type printer struct {
	out                     io.Writer
	format                  string
	utc, date, milliseconds bool
	colored                 bool

	recent, earlier map[recordID]bool
}

type logLine struct {
	Entity    string    `json:"entity"`
	Timestamp time.Time `json:"timestamp"`
	Severity  string    `json:"severity"`
	Module    string    `json:"module"`
	Message   string    `json:"message"`
}

func (p *printer) print(records []*musterv1.LogRecord) error {
	out := bufio.NewWriter(p.out)
	for _, record := range records {
		line := logLine{
			Entity: record.GetEntity(), Timestamp: record.GetTime().AsTime(), Severity: strings.TrimPrefix(record.GetLevel().String(), "LOG_LEVEL_"),
			Module: record.GetModule(), Message: record.GetMessage(),
		}
		if p.isRepeat(recordID{line.Entity, line.Timestamp.UnixNano(), record.GetSequence()}) {
			continue
		}
		if p.format != "json" {
			fmt.Fprintln(out, p.text(line))
		} else if err := command.JSON(out, line); err != nil {
			return err
		}
	}
	return out.Flush()
}

var severityColors = map[string]command.Color{"WARNING": command.Yellow, "ERROR": command.Red, "CRITICAL": command.Red}

func (p *printer) text(line logLine) string {
	severity := line.Severity
	if p.colored {
		severity = severityColors[severity].Paint(severity)
	}
	return fmt.Sprintf("%s: %s %s %s", termsafe.Line(line.Entity), p.clock(line.Timestamp), severity, termsafe.Line(line.Module+" "+line.Message))
}

// isRepeat catches a record that an agent sent again, to another controller.
func (p *printer) isRepeat(id recordID) bool {
	if p.recent[id] || p.earlier[id] {
		return true
	}
	if p.recent == nil || len(p.recent) == remembered {
		p.recent, p.earlier = map[recordID]bool{}, p.recent
	}
	p.recent[id] = true
	return false
}

func (p *printer) clock(at time.Time) string {
	layout := time.TimeOnly
	if p.date {
		layout = time.DateTime
	}
	if p.milliseconds {
		layout += ".000"
	}
	if !p.utc {
		at = at.Local()
	}
	return at.Format(layout)
}
