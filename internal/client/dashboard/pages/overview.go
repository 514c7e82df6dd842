package pages

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
)

// mostWaits bounds the list of what is under way.
const mostWaits = 12

type overview struct {
	Quorum *verdict
	// NoFindings is set until there are any.
	NoFindings *message
	Summary    string
	Findings   []findingRow
	Passed     []findingRow
	// Cloud is unset for a user who may not have the cloud checked.
	Cloud     *cloudCheck
	Waits     []waitRow
	MoreWaits int
	Models    []modelRow
}

// verdict says whether the cluster can lose a controller.
type verdict struct {
	Tone          tone
	Title, Detail string
	Advice        []phrase
}

type findingRow struct {
	Severity badge
	Check    diagnosis.Check
	Subject  link
	Message  string
	Advice   []phrase
	Buttons  []button
}

// cloudCheck is how the costly checks stand.
type cloudCheck struct {
	Text    string
	Running bool
}

type waitRow struct {
	State          badge
	Model, Subject link
	Message        string
}

type modelRow struct {
	Name                        link
	Machines, Units             int32
	Cores                       uint64
	MachineStates, UnitStates   []share
	ApplicationsURL, Destroying string
}

var severityTones = map[diagnosis.Severity]tone{diagnosis.Problem: bad, diagnosis.Warning: warn, diagnosis.OK: good}

func overviewPage(v *view) Page {
	quick := live.Ask(v.Viewer, live.QuickFindings())
	content, findings := overview{NoFindings: missing("doctor's findings", quick), Quorum: v.quorum(quick.Value)}, quick.Value
	// The costly checks read every machine too, so they wait for the quick ones, which the page waits for.
	if !quick.Reading && domain.Access(v.cluster.GetAccess()).Includes(domain.ReadOnly) {
		costly := live.Ask(v.Viewer, live.CostlyFindings())
		content.Cloud, findings = v.cloudCheck(costly), withCostly(findings, costly.Value)
	}
	counts := map[diagnosis.Severity]int{}
	for _, cause := range diagnosis.ByCause(findings) {
		if counts[cause.Severity]++; cause.Severity == diagnosis.OK {
			content.Passed = append(content.Passed, v.findingRow(cause))
		} else {
			content.Findings = append(content.Findings, v.findingRow(cause))
		}
	}
	problems, warnings := counts[diagnosis.Problem], counts[diagnosis.Warning]
	content.Summary = joined(when(problems > 0, count(problems, "problem")), when(warnings > 0, count(warnings, "warning")))
	for _, summary := range v.cluster.GetModels() {
		row, waits := v.summarise(summary)
		content.Models, content.Waits = append(content.Models, row), append(content.Waits, waits...)
	}
	content.MoreWaits = max(len(content.Waits)-mostWaits, 0)
	content.Waits = content.Waits[:len(content.Waits)-content.MoreWaits]
	return Page{template: "overview", Title: when(problems > 0, fmt.Sprintf("(%d) ", problems)) + "Overview", Content: content}
}

// withCostly adds the findings of the last full check, but for any "ok" that a newer finding has overtaken.
func withCostly(quick, costly []diagnosis.Finding) []diagnosis.Finding {
	troubled := map[diagnosis.Check]bool{}
	for _, finding := range quick {
		troubled[finding.Check] = troubled[finding.Check] || finding.Severity != diagnosis.OK
	}
	return slices.Concat(quick, lists.Filter(costly, func(f diagnosis.Finding) bool { return f.Severity != diagnosis.OK || !troubled[f.Check] }))
}

// quorum is nil if the findings do not say.
func (v *view) quorum(findings []diagnosis.Finding) *verdict {
	finding, found := lists.Find(findings, func(f diagnosis.Finding) bool { return f.Check == diagnosis.Quorum })
	if !found {
		return nil
	}
	title := "The cluster cannot lose a controller"
	switch {
	case v.Link.State == live.Lost:
		return &verdict{Tone: idle, Title: "It is not known whether the cluster can lose a controller", Detail: "When last heard from: " + finding.Message}
	case v.lacksQuorum():
		// The finding may be from before the loss.
		return &verdict{Tone: bad, Title: "The cluster has lost its quorum", Detail: when(finding.Severity == diagnosis.Problem, finding.Message)}
	case finding.Severity == diagnosis.OK:
		title = "The cluster can lose a controller"
	}
	return &verdict{Tone: severityTones[finding.Severity], Title: title, Detail: finding.Message, Advice: v.phrases(finding.NextStep)}
}

func (v *view) cloudCheck(costly live.Answer[[]diagnosis.Finding]) *cloudCheck {
	switch {
	case costly.Reading:
		return &cloudCheck{Text: "Checking the cloud and the replicas…", Running: true}
	case costly.Err != nil:
		return &cloudCheck{Text: "The cloud and the replicas could not be checked: " + command.Message(costly.Err)}
	}
	return &cloudCheck{Text: "The cloud and the replicas were checked at " + v.clock(costly.At) + "."}
}

func (v *view) findingRow(cause diagnosis.Cause) findingRow {
	return findingRow{
		Severity: badge{severityTones[cause.Severity], string(cause.Severity)}, Check: cause.Check,
		Subject: link{Text: cause.Subject, URL: v.subjectURL(cause.Members)},
		Message: cause.Message, Advice: v.phrases(cause.NextStep), Buttons: v.remedyButtons(cause.Members),
	}
}

// subjectURL leads to what some findings of one cause are about. It is "" if that has no page.
func (v *view) subjectURL(findings []diagnosis.Finding) string {
	if len(findings) == 0 {
		return ""
	}
	noun, _, model := findings[0].About()
	m, visible := v.model(model)
	if !visible {
		return ""
	}
	return m.linkToAll(noun, lists.Map(findings, func(f diagnosis.Finding) string {
		_, name, _ := f.About()
		return name
	}))
}

// linkToAll leads to one thing, or to a list that has several of one kind.
func (m Model) linkToAll(noun string, names []string) string {
	// Above this, a URL would be too long to be of use.
	const mostSelected = 200
	switch {
	case len(names) == 1:
		return m.linkTo(noun, names[0])
	case noun == "machine" && len(names) <= mostSelected:
		return m.selecting(names...)
	case noun == "machine":
		return m.Path()
	case noun == "unit":
		return m.application(string(domain.UnitName(names[0]).Application())).URL
	case noun == "application":
		return m.path(applicationsTab)
	}
	return ""
}

// summarise returns a model's row, and what is under way in it. What has failed is among the findings.
func (v *view) summarise(summary *musterv1.ModelSummary) (row modelRow, waits []waitRow) {
	m, _ := v.model(summary.GetName())
	status := v.asOfNow(live.Ask(v.Viewer, live.Status(m.Name)).Value)
	row = modelRow{
		Name: link{Text: m.Name, URL: m.Path()}, ApplicationsURL: m.path(applicationsTab),
		Machines: summary.GetMachineCount(), Units: summary.GetUnitCount(), Cores: summary.GetCoreCount(),
		MachineStates: tally(status.GetMachines(), machineBadge), UnitStates: tally(describe.Units(status.GetApplications()), unitBadge),
		Destroying: when(describe.Life(status.GetModel().GetLife()) != "", describe.ModelStatus(status.GetModel())),
	}
	if upgrade := status.GetModel().GetUpgrade(); upgrade != "" {
		waits = append(waits, waitRow{State: badge{busy, "upgrading"}, Model: row.Name, Subject: link{Text: "the model", URL: m.Path()}, Message: upgrade})
	}
	for _, cause := range slices.Concat(describe.MachineCauses(status), describe.UnitCauses(status)) {
		if cause.Health == describe.Unsettled {
			waits = append(waits, waitRow{
				State: badge{busy, cause.State}, Model: row.Name, Message: cmp.Or(cause.Message, "no reason is given"),
				Subject: link{Text: cause.Subject(), URL: m.linkToAll(cause.Noun, cause.Names)},
			})
		}
	}
	return row, waits
}
