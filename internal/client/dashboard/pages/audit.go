package pages

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
)

const beforeParameter = "before"

type audit struct {
	Filter  live.AuditFilter
	Missing *message
	// Off is advice for a cluster that records nothing new.
	Off      []phrase
	Rows     []auditRow
	Filtered bool
	Pager    pager
}

type auditRow struct {
	Position                    int64
	Time, User, Action, Refusal string
	Model                       link
	Subjects                    []link
	MoreSubjects                int
	Details                     []fact
}

func auditPage(v *view) Page { return v.audit("") }

func modelAuditPage(v *view, m Model) Page { return v.audit(m.Name) }

func (v *view) audit(model string) Page {
	filter := live.AuditFilter{
		Model: model, User: v.parameter("user"), Action: v.parameter("action"), Machine: v.parameter("machine"), Application: v.parameter("application"),
		Before: v.number(beforeParameter), Limit: pageSize,
	}
	log := live.Ask(v.Viewer, live.Audit(filter))
	entries := log.Value.GetEntries()
	content := audit{
		Filter: filter, Missing: missing("the audit log", log), Rows: lists.Map(entries, v.auditRow),
		Filtered: filter.User+filter.Action+filter.Machine+filter.Application != "", Pager: pager{Previous: when(filter.Before > 0, v.with(beforeParameter, ""))},
	}
	if log.Value.GetMore() {
		content.Pager.Next = v.with(beforeParameter, decimal(entries[len(entries)-1].GetPosition()))
	}
	if log.Known() && !log.Value.GetAuditingEnabled() {
		content.Off = v.phrases(`Auditing is off, so nothing new is recorded. To turn it on, run "muster controller-config auditing-enabled=true".`)
	}
	return Page{template: "audit", Title: "Audit log", Content: content}
}

func (v *view) auditRow(entry *musterv1.AuditEntry) auditRow {
	m, visible := v.model(entry.GetModel())
	machines := lists.Map(entry.GetMachines(), m.machine)
	if len(machines) > 0 {
		machines[0].Text = "machine" + when(len(machines) > 1, "s") + " " + machines[0].Text
	}
	subjects := slices.Concat(lists.Map(entry.GetApplications(), m.application), lists.Map(entry.GetUnits(), m.unit), machines)
	named := subjects[:min(len(subjects), describe.MaxListed)]
	row := auditRow{
		Position: entry.GetPosition(), Time: v.time(entry.GetTime()), User: entry.GetUser(), Action: entry.GetAction(), Refusal: entry.GetRefusal(),
		Model: link{Text: m.Name, URL: when(visible, m.Path())}, MoreSubjects: len(subjects) - len(named),
		Subjects: lists.Map(named, func(subject link) link { return link{Text: subject.Text, URL: when(visible, subject.URL)} }),
	}
	for _, name := range slices.Sorted(maps.Keys(entry.GetDetails())) {
		row.Details = append(row.Details, fact{Name: name, Value: strings.TrimSpace(entry.GetDetails()[name])})
	}
	return row
}
