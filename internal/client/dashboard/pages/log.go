package pages

import (
	"cmp"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
)

const levelParameter = "level"

type logView struct {
	Levels  []link
	Lines   []logLine
	Missing *message
	// Gap says which controllers' share of the log is missing.
	Gap string
	// Command shows all of the log.
	Command []phrase
}

type logLine struct {
	Key, Time, Level, Module, Message string
	Tone                              tone
}

var levelTones = map[musterv1.LogLevel]tone{
	musterv1.LogLevel_LOG_LEVEL_WARNING: warn, musterv1.LogLevel_LOG_LEVEL_ERROR: bad, musterv1.LogLevel_LOG_LEVEL_CRITICAL: bad,
}

const levelPrefix = "LOG_LEVEL_"

func (v *view) log(m Model, entity string) logView {
	chosen := v.parameter(levelParameter)
	level := musterv1.LogLevel(musterv1.LogLevel_value[levelPrefix+strings.ToUpper(chosen)])
	log := live.Ask(v.Viewer, live.LogOf(m.Name, entity, level))
	return logView{
		Levels: lists.Map([]string{"", "info", "warning", "error"}, func(name string) link {
			return link{Text: cmp.Or(name, "all"), URL: v.with(levelParameter, name), Current: name == chosen}
		}),
		Lines: lists.Map(log.Value.Records, func(record *musterv1.LogRecord) logLine {
			return logLine{
				Key: live.RecordID(record), Time: v.time(record.GetTime()), Level: strings.TrimPrefix(record.GetLevel().String(), levelPrefix),
				Module: termsafe.Line(record.GetModule()), Message: termsafe.Text(record.GetMessage()), Tone: cmp.Or(levelTones[record.GetLevel()], idle),
			}
		}),
		Missing: missing("the log", log),
		Gap:     when(len(log.Value.Unreachable) > 0, "Cannot reach controller "+describe.MachineList(log.Value.Unreachable)+"; the lines kept there are missing."),
		Command: v.phrases(`"muster debug-log -m ` + m.Name + " --replay -i " + entity + `"`),
	}
}
