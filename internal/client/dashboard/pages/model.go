package pages

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/core/domain"
)

// tab is one of a model's views, as its path ends.
type tab string

const (
	machinesTab     tab = "machines"
	applicationsTab tab = "applications"
	operationsTab   tab = "operations"
	auditTab        tab = "audit"
)

// Model is a model as the user may use it, and the paths of its pages.
type Model struct {
	Name     string
	MayWrite bool
	Tabs     []link
}

func (v *view) model(name string) (_ Model, visible bool) {
	visible = slices.ContainsFunc(v.cluster.GetModels(), func(model *musterv1.ModelSummary) bool { return model.GetName() == name })
	return Model{Name: name, MayWrite: describe.ModelAccess(v.cluster.AccessTo(name)).Includes(domain.ModelWrite)}, visible
}

// inModel makes a builder for a page of the model in the URL.
func inModel(current tab, build func(*view, Model) Page) Builder {
	return func(v *view) Page { return v.inModel(v.PathValue("model"), current, build) }
}

func (v *view) inModel(name string, current tab, build func(*view, Model) Page) Page {
	m, visible := v.model(name)
	if !visible {
		return notFound(fmt.Sprintf("There is no model %.64q that you may read", name), "It may have been destroyed. If not, ask one of its admins to grant you access.")
	}
	m.Tabs = []link{
		{"Machines", m.Path(), current == machinesTab},
		{"Applications", m.path(applicationsTab), current == applicationsTab},
		{"Operations", m.path(operationsTab), current == operationsTab},
		{"Audit log", m.path(auditTab), current == auditTab},
	}
	page := build(v, m)
	page.Title, page.Model = page.Title+" · "+name, &m
	return page
}

// Path is that of the model's first page.
func (m Model) Path() string { return "/models/" + url.PathEscape(m.Name) }

// path leads to a tab, or to something in it. The slashes of an id stay slashes.
func (m Model) path(under tab, name ...string) string {
	return m.Path() + (&url.URL{Path: strings.Join(append([]string{"", string(under)}, name...), "/")}).EscapedPath()
}

func (m Model) machine(id string) link { return link{Text: id, URL: m.path(machinesTab, id)} }

func (m Model) application(name string) link {
	return link{Text: name, URL: m.path(applicationsTab, name)}
}

func (m Model) unit(name string) link { return link{Text: name, URL: m.path("units", name)} }

func (m Model) operation(id string) link { return link{Text: id, URL: m.path(operationsTab, id)} }

// linkTo leads to a thing of a kind such as "machine". It is "" for a kind that has no page.
func (m Model) linkTo(noun, name string) string {
	to, hasPage := map[string]func(string) link{"machine": m.machine, "application": m.application, "unit": m.unit, "operation": m.operation}[noun]
	if !hasPage {
		return ""
	}
	return to(name).URL
}

// selecting leads to the table of machines, with selectors.
func (m Model) selecting(selectors ...string) string {
	return m.Path() + "?" + url.Values{selectParameter: {strings.Join(selectors, " ")}}.Encode()
}

// Form is the path of an action's form.
func (m Model) Form(action actions.Name) string { return m.path("do", string(action)) }

// opens returns a button that opens an action's form, with some fields filled in.
func (m Model) opens(text string, action actions.Name, fields url.Values) button {
	return button{Text: text, URL: strings.TrimSuffix(m.Form(action)+"?"+fields.Encode(), "?")}
}

// sends returns a button that starts an action. One that is destructive goes only as far as its dry run.
func (m Model) sends(text string, action actions.Name, fields url.Values) button {
	return button{Text: text, URL: m.Form(action), Fields: fields, Danger: action == actions.RemoveMachine || action == actions.RemoveUnit}
}

// target is the fields that aim an action at something, with these of its boxes ticked.
func target(name string, ticked ...string) url.Values {
	fields := url.Values{actions.TargetField: {name}}
	for _, box := range ticked {
		fields.Set(box, "on")
	}
	return fields
}

// offer returns the buttons that have a text, if the user may change the model.
func (m Model) offer(buttons ...button) []button {
	return lists.Filter(buttons, func(b button) bool { return m.MayWrite && b.Text != "" })
}

// status returns the model's status as of now, or else the page to show instead.
func (v *view) status(m Model) (*musterv1.StatusResponse, *Page) {
	answer := live.Ask(v.Viewer, live.Status(m.Name))
	if !answer.Known() {
		return nil, new(unavailable("model "+m.Name, answer.Err))
	}
	return v.asOfNow(answer.Value), nil
}

// asOfNow gives a status the present time, from which the length of a running hook is worked out.
func (v *view) asOfNow(status *musterv1.StatusResponse) *musterv1.StatusResponse {
	return &musterv1.StatusResponse{
		Model: status.GetModel(), Machines: status.GetMachines(), Applications: status.GetApplications(), Timestamp: timestamppb.New(v.Now),
	}
}
