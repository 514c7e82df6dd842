// Package pages draws the dashboard's views. Each has a Builder, which asks package live for what
// it shows and never waits, and a template. The words for states and messages are those of the CLI.
package pages

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
)

// The paths that also take a form.
const (
	FormPattern = "/models/{model}/do/{action}"
	RunPattern  = "/runs/{run}"
)

// Routes returns each view's builder, by the pattern of its path.
func Routes() map[string]Builder {
	return map[string]Builder{
		"/{$}":         overviewPage,
		"/controllers": controllersPage,
		"/audit":       auditPage,

		"/models/{model}":                            inModel(machinesTab, machinesPage),
		"/models/{model}/machines/{machine...}":      inModel(machinesTab, machinePage),
		"/models/{model}/applications":               inModel(applicationsTab, applicationsPage),
		"/models/{model}/applications/{application}": inModel(applicationsTab, applicationPage),
		"/models/{model}/units/{unit...}":            inModel(applicationsTab, unitPage),
		"/models/{model}/operations":                 inModel(operationsTab, operationsPage),
		"/models/{model}/operations/{operation}":     inModel(operationsTab, operationPage),
		"/models/{model}/audit":                      inModel(auditTab, modelAuditPage),

		FormPattern: inModel("", formPage),
		RunPattern:  runPage,
		"/": func(*view) Page {
			return notFound("There is no such page", "Check the address, or start from the overview.")
		},
	}
}

// Request is all that a page is drawn from.
type Request struct {
	*http.Request
	Viewer *live.Viewer
	Runner *actions.Runner
	Link   live.Link
	Now    time.Time
	// Controller and User are their names in the client's files.
	Controller, User string
	// TakesController reports whether the command of a name has the flag -c.
	TakesController func(command string) bool
}

// view is a Request, once the cluster is known.
type view struct {
	Request
	cluster live.Cluster
}

// Builder makes one kind of page.
type Builder func(*view) Page

// Page is what a template is given.
type Page struct {
	Title string
	// Status is that of HTTP.
	Status int
	// Redirect, if set, is where to go instead.
	Redirect string
	// Model is set on a model's pages.
	Model *Model
	// Content is of the type that the template expects.
	Content any
	Frame   frame

	template string
}

// frame is what surrounds every page.
type frame struct {
	Controller, User string
	Places, Models   []link
	Connection       badge
	// Stale means that the page may be out of date, as Notices then say.
	Stale   bool
	Notices []notice
	// Ran is the command that has just led here.
	Ran *transcript
}

// notice is a band across the top of a page.
type notice struct {
	Tone          tone
	Title, Detail string
	Advice        []phrase
}

// Draw builds a page, and its frame.
func Draw(build Builder, request Request) Page {
	cluster := live.Ask(request.Viewer, live.ClusterQuery())
	v := &view{Request: request, cluster: cluster.Value}
	page := unavailable("the cluster", cluster.Err)
	if cluster.Known() {
		page = build(v)
	}
	page.Status = cmp.Or(page.Status, http.StatusOK)
	page.Frame = frame{
		Controller: v.Controller, User: v.User, Places: v.places(), Connection: connectionBadges[v.Link.State], Ran: v.justRan(),
		Models: lists.Map(v.cluster.GetModels(), func(model *musterv1.ModelSummary) link {
			return link{Text: model.GetName(), URL: Model{Name: model.GetName()}.Path(), Current: page.Model != nil && page.Model.Name == model.GetName()}
		}),
	}
	if trouble, stale := v.staleness(); stale {
		page.Frame.Stale, page.Frame.Notices = true, []notice{trouble}
	}
	if superseded := v.cluster.GetSuperseded(); superseded != "" {
		page.Frame.Notices = append(page.Frame.Notices, notice{Tone: bad, Title: "These controllers have been superseded", Advice: v.phrases(superseded)})
	}
	return page
}

func (v *view) places() []link {
	places := []link{{Text: "Overview", URL: "/"}, {Text: "Controllers", URL: "/controllers"}, {Text: "Audit log", URL: "/audit"}}
	for i := range places {
		places[i].Current = places[i].URL == v.URL.Path
	}
	return lists.Filter(places, func(place link) bool { return place.URL != "/controllers" || v.seesControllers() })
}

func (v *view) lacksQuorum() bool {
	return v.Link.State == live.NoQuorum || v.cluster.GetStale() != nil
}

func (v *view) seesControllers() bool { return len(v.cluster.GetMachines()) > 0 }

var connectionBadges = map[live.LinkState]badge{
	live.Connecting: {busy, "Connecting"},
	live.Live:       {good, "Live"},
	live.NoQuorum:   {bad, "No quorum"},
	live.Lost:       {bad, "No controller"},
	live.Refused:    {bad, "Refused"},
}

// staleness says why the page may be out of date, if it may.
func (v *view) staleness() (_ notice, stale bool) {
	const recovers = " This page recovers by itself."
	switch v.Link.State {
	case live.NoQuorum:
		return notice{
			Tone: bad, Title: "The controllers have no quorum, so this page may be stale", Detail: "It shows one controller's copy, and nothing can be changed.",
			Advice: v.phrases(`Bring the other controllers back. If they are gone for good, run "musterd recover" on a survivor.` + recovers),
		}, true
	case live.Lost:
		title := "No controller answers"
		if !v.Link.Heard.IsZero() {
			title = "The controllers are lost, so this page is stale: it is as it was at " + v.clock(v.Link.Heard)
		}
		return notice{
			Tone: bad, Title: title, Detail: v.Link.Reason,
			Advice: v.phrases("Check the network route from this client, and the controllers' power." + recovers),
		}, true
	case live.Refused:
		return notice{
			Tone: bad, Title: "The controllers refuse to report changes to this client", Detail: v.Link.Reason,
			Advice: v.phrases(`If they run an older release, run "muster upgrade-controller". If your certificate has expired, run "muster renew-certificate". Otherwise ask an administrator for access.`),
		}, true
	}
	if behind := v.Viewer.Behind; behind != nil {
		return notice{Tone: warn, Title: "Part of this page is stale", Detail: command.Message(behind), Advice: v.phrases(recovers)}, true
	}
	return notice{}, false
}

// message is a page, or a part of one, that has only something to say.
type message struct {
	Title, Text string
	Loading     bool
}

func notFound(title, advice string) Page {
	return Page{template: "message", Title: title, Status: http.StatusNotFound, Content: message{Title: title, Text: advice}}
}

// missing says why there is no answer about something. It is nil if there is one.
func missing[T any](what string, answer live.Answer[T]) *message {
	if answer.Known() {
		return nil
	}
	return new(explain(what, answer.Err))
}

func explain(what string, err error) message {
	switch {
	case err == nil:
		return message{Title: "Reading " + what, Loading: true}
	case apierror.Unanswered(err):
		return message{Title: "Cannot read " + what + " just now", Text: command.Message(err) + ". It appears here when the controllers answer."}
	default:
		return message{Title: "Cannot read " + what, Text: command.Message(err)}
	}
}

// unavailable is the page for an answer that is missing. err is nil while it is on its way.
func unavailable(what string, err error) Page {
	said := explain(what, err)
	page := Page{template: "message", Title: said.Title, Content: said}
	switch {
	case errors.Is(err, errors.NotFound):
		page.Status = http.StatusNotFound
	case apierror.IsAny(err, errors.Forbidden, errors.Unauthorized):
		page.Status = http.StatusForbidden
	}
	return page
}

// clock writes a time in the client's zone, with its date unless that is today.
func (v *view) clock(at time.Time) string {
	at, today := at.Local(), v.Now.Local()
	switch {
	case at.Year() != today.Year():
		return at.Format("2 Jan 2006 15:04")
	case at.YearDay() != today.YearDay():
		return at.Format("2 Jan 15:04:05")
	}
	return at.Format(time.TimeOnly)
}

// count returns text such as "1 machine" or "3 machines".
func count[N int | int32 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
