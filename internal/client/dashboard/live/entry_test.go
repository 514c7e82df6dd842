package live

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// rig is a site with no stream, and one page that shows one query. The test gives the news, and the query's answers.
type rig struct {
	*testing.T
	site   *Site
	viewer *Viewer
	query  Query[*musterv1.StatusResponse]

	mu    sync.Mutex
	reads int
	value *musterv1.StatusResponse
	err   error
}

// readTime is how long each read takes.
const readTime = 10 * time.Millisecond

// inBubble runs a story in simulated time, once the first answer is in. The story fails if a goroutine outlives the site.
func inBubble(t *testing.T, when schedule, story func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, site: &Site{clock: clock.WallClock, entries: map[string]*entry{}}, value: &musterv1.StatusResponse{}}
		r.site.lifetime, r.site.stop = context.WithCancel(t.Context())
		defer r.site.Close()
		r.viewer, r.query = r.site.NewViewer(), Query[*musterv1.StatusResponse]{key: "query", schedule: when, read: r.read}
		if first := r.draw(); first.Known() || !first.Reading {
			t.Fatalf("before the first read, the answer is %+v", first)
		}
		r.pass(readTime)
		story(r)
	})
}

var byNews = schedule{concerns: (*musterv1.WatchChangesResponse).GetCluster}

func (r *rig) read(context.Context, *command.Conn, *musterv1.StatusResponse, News) (*musterv1.StatusResponse, error) {
	r.mu.Lock()
	r.reads++
	value, err := r.value, r.err
	r.mu.Unlock()
	time.Sleep(readTime)
	return value, err
}

func (r *rig) answers(value *musterv1.StatusResponse, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.value, r.err = value, err
}

func (r *rig) pass(length time.Duration) {
	time.Sleep(length)
	synctest.Wait()
}

func (r *rig) change() { r.site.announce(&musterv1.WatchChangesResponse{Cluster: true}) }

func (r *rig) draw() Answer[*musterv1.StatusResponse] {
	r.viewer.Begin()
	return Ask(r.viewer, r.query)
}

func (r *rig) wantReads(least, most int) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reads < least || r.reads > most {
		r.Fatalf("there have been %d reads, want %d to %d", r.reads, least, most)
	}
}

func TestAnIdleClusterIsReadOnceForAllPages(t *testing.T) {
	inBubble(t, byNews, func(r *rig) {
		Ask(r.site.NewViewer(), r.query)
		r.site.announce(&musterv1.WatchChangesResponse{})
		r.site.announce(&musterv1.WatchChangesResponse{Audit: true})
		r.pass(24 * time.Hour)
		r.wantReads(1, 1)
	})
}

func TestNewsDuringAReadBringsOneMore(t *testing.T) {
	inBubble(t, byNews, func(r *rig) {
		r.pass(time.Minute)
		r.change()
		r.pass(readTime / 2)
		newest := &musterv1.StatusResponse{}
		r.answers(newest, nil)
		for range 100 {
			r.change()
		}
		<-r.viewer.Changed()
		r.pass(time.Second)
		r.wantReads(3, 3)
		if len(r.viewer.Changed()) == 0 || r.draw().Value != newest {
			r.Error("the page was not given the newest answer")
		}
	})
}

func TestWhatNoPageShowsIsDropped(t *testing.T) {
	for name, when := range map[string]schedule{"by news": byNews, "polled": {every: time.Second}} {
		for how, leave := range map[string]func(*Viewer){"closed": (*Viewer).Close, "moved on": func(v *Viewer) { v.Begin(); v.Begin() }} {
			t.Run(name+" "+how, func(t *testing.T) {
				inBubble(t, when, func(r *rig) {
					leave(r.viewer)
					r.pass(linger)
					// This returns only once the entry's goroutine has ended by itself.
					r.site.running.Wait()
					if r.wantReads(1, 1); len(r.site.entries) != 0 {
						r.Errorf("the site still has %v", r.site.entries)
					}
				})
			})
		}
	}
}

func TestAFailedReadIsTriedAgainLessAndLessOften(t *testing.T) {
	for name, test := range map[string]struct {
		value *musterv1.StatusResponse
		err   error
	}{
		"no controller":  {err: apierror.New(apierror.Unavailable, "down")},
		"a fault":        {err: errors.New("disk I/O error")},
		"a stale answer": {value: &musterv1.StatusResponse{Stale: &musterv1.Staleness{}}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, byNews, func(r *rig) {
				r.answers(test.value, test.err)
				r.change()
				r.pass(100 * longestBackoff)
				r.wantReads(100, 105)
				if answer := r.draw(); !answer.Known() || r.viewer.Behind == nil {
					r.Errorf("the answer is %+v, and behind because of %v", answer, r.viewer.Behind)
				}
				r.answers(&musterv1.StatusResponse{}, nil)
				r.pass(longestBackoff + time.Second)
				if answer := r.draw(); !answer.Known() || r.viewer.Behind != nil {
					r.Errorf("without news, the answer is still %+v, and behind because of %v", answer, r.viewer.Behind)
				}
			})
		})
	}
}

func TestARefusalDropsTheAnswerUntilThereIsNews(t *testing.T) {
	inBubble(t, byNews, func(r *rig) {
		r.answers(nil, apierror.New(errors.Forbidden, "no access"))
		r.site.announce(&musterv1.WatchChangesResponse{Everything: true})
		r.pass(time.Hour)
		r.wantReads(2, 2)
		if answer := r.draw(); answer.Known() || answer.Value != nil || !errors.Is(answer.Err, errors.Forbidden) {
			r.Errorf("the answer is %+v", answer)
		}
		r.answers(&musterv1.StatusResponse{}, nil)
		r.change()
		if r.pass(readTime); !r.draw().Known() {
			r.Error("the news brought no answer")
		}
	})
}

func TestACostlyQuery(t *testing.T) {
	inBubble(t, CostlyFindings().schedule, func(r *rig) {
		r.site.announce(&musterv1.WatchChangesResponse{Everything: true})
		r.pass(CostlyFindingsInterval - time.Minute)
		r.wantReads(1, 1)

		r.answers(nil, apierror.New(apierror.Unavailable, "down"))
		ReadAgain(r.site, r.query)
		ReadAgain(r.site, r.query)
		r.pass(2 * readTime)
		r.wantReads(2, 2)

		r.answers(&musterv1.StatusResponse{}, nil)
		if r.pass(2 * retryPause); r.draw().Err != nil {
			r.Error("a brief failure is shown until the next interval")
		}
		r.pass(CostlyFindingsInterval + time.Minute)
		r.wantReads(4, 4)
	})
}
