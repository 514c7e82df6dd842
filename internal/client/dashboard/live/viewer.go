package live

import (
	"cmp"

	"github.com/muster-ha/muster/internal/base/notify"
)

// Viewer is one open page. It is not safe for concurrent use.
type Viewer struct {
	site    *Site
	changed notify.Signal
	// shown holds the entries that the page has asked for, and whether it has since it was last begun.
	shown map[*entry]bool

	// Waiting means that the page has asked for an answer that is about to arrive.
	Waiting bool
	// Behind is why an answer that the page was given may be out of date.
	Behind error
}

// NewViewer returns a viewer that the caller must close.
func (s *Site) NewViewer() *Viewer {
	return &Viewer{site: s, changed: notify.NewSignal(), shown: map[*entry]bool{}}
}

// Changed yields when an answer that the page has asked for has been read again.
func (v *Viewer) Changed() <-chan struct{} { return v.changed }

// Begin is called before each drawing of the page. It lets go of what the last one did not ask for.
func (v *Viewer) Begin() {
	v.site.mu.Lock()
	defer v.site.mu.Unlock()
	for e, asked := range v.shown {
		if v.shown[e] = false; !asked {
			delete(v.shown, e)
			delete(e.viewers, v)
		}
	}
	v.Waiting, v.Behind = false, nil
}

// Close lets go of every answer.
func (v *Viewer) Close() {
	v.site.mu.Lock()
	defer v.site.mu.Unlock()
	for e := range v.shown {
		delete(e.viewers, v)
	}
}

// Ask returns what is known of a query now, and keeps it current for as long as the page asks for it.
func Ask[T any](v *Viewer, query Query[T]) Answer[T] {
	v.site.mu.Lock()
	defer v.site.mu.Unlock()
	e := v.site.entries[query.key]
	if e == nil {
		e = start(v.site, query)
	}
	e.viewers[v], v.shown[e] = struct{}{}, true
	answer := e.answer.(Answer[T])
	if !query.slow {
		v.Waiting = v.Waiting || answer.Reading
		v.Behind = cmp.Or(v.Behind, answer.behind())
	}
	return answer
}

// ReadAgain has a query that is being kept current read at once, unless the user has just asked for that.
func ReadAgain[T any](s *Site, query Query[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[query.key]; e != nil {
		if answer := e.answer.(Answer[T]); !answer.Reading {
			answer.Reading = true
			e.publish(answer)
			e.asked.Notify()
		}
	}
}
