package dashboard

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/client/dashboard/pages"
)

const (
	// patience is how long a page waits for its answers, before it is shown with what it has.
	patience = 1500 * time.Millisecond
	// heartbeat is the longest time between a stream's events. The script gives up after three.
	heartbeat = 5 * time.Second
	// framePause is the shortest time between them.
	framePause = 100 * time.Millisecond
)

// openPage is one request for a page.
type openPage struct {
	*Server
	request *http.Request
	build   pages.Builder
	viewer  *live.Viewer
	// These close when the page may be out of date, as does the viewer's.
	linkChanged, runsChanged <-chan struct{}
}

// servePage answers with a page, or with a stream of its versions if that is what the browser accepts.
func (s *Server) servePage(w http.ResponseWriter, r *http.Request, build pages.Builder) {
	open := &openPage{Server: s, request: r, build: build, viewer: s.site.NewViewer()}
	defer open.viewer.Close()
	if r.Header.Get("Accept") == "text/event-stream" {
		open.stream(w)
		return
	}
	page := open.drawWhenReady()
	if page.Redirect != "" {
		http.Redirect(w, r, page.Redirect, http.StatusSeeOther)
		return
	}
	html, err := s.templates.Render(page)
	writePage(w, page.Status, html, err)
}

func writePage(w http.ResponseWriter, status int, html string, err error) {
	if err != nil {
		http.Error(w, "The page could not be drawn: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	// A browser that has gone needs no answer.
	_, _ = io.WriteString(w, html)
}

func (p *openPage) draw() pages.Page {
	var link live.Link
	link, p.linkChanged = p.site.Link()
	p.runsChanged = p.runner.Changed()
	p.viewer.Begin()
	return pages.Draw(p.build, pages.Request{
		Request: p.request, Viewer: p.viewer, Runner: p.runner, Link: link, Now: p.config.Clock.Now(),
		Controller: p.config.Conn.Record.Name, User: p.config.Conn.Record.User, TakesController: p.config.TakesController,
	})
}

func (p *openPage) drawWhenReady() pages.Page {
	deadline := p.config.Clock.Now().Add(patience)
	page := p.draw()
	for p.viewer.Waiting && p.awaitChange(deadline.Sub(p.config.Clock.Now())) {
		page = p.draw()
	}
	return page
}

// awaitChange is false if the time runs out first, or the browser goes.
func (p *openPage) awaitChange(limit time.Duration) bool {
	if limit <= 0 {
		return false
	}
	timer := p.config.Clock.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-p.viewer.Changed():
	case <-p.linkChanged:
	case <-p.runsChanged:
	case <-timer.Chan():
		return false
	case <-p.request.Context().Done():
		return false
	}
	return true
}

// stream sends the page whenever it differs, until the browser goes.
func (p *openPage) stream(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream")
	ctx := p.request.Context()
	var shown string
	for page := p.drawWhenReady(); ctx.Err() == nil; page = p.draw() {
		html, err := p.templates.Render(page)
		switch {
		case page.Redirect != "":
			err = send(w, "redirect", page.Redirect)
		case err != nil:
			p.config.Env.Warnf("cannot draw %s: %v", p.request.URL.Path, err)
		case html != shown:
			shown, err = html, send(w, "page", html)
		default:
			err = send(w, "unchanged", "")
		}
		if err != nil || loop.Pause(ctx, p.config.Clock, framePause, nil) != nil {
			return
		}
		p.awaitChange(heartbeat)
	}
}

// send writes one event. As JSON, its text is one line.
func send(w http.ResponseWriter, event, text string) error {
	data, err := json.Marshal(text)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event, data); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}
