package apiserver

import (
	"testing"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

var (
	alive      = &musterv1.AttachResponse{Life: musterv1.Life_LIFE_ALIVE}
	dying      = &musterv1.AttachResponse{Life: musterv1.Life_LIFE_DYING}
	dead       = &musterv1.AttachResponse{Life: musterv1.Life_LIFE_DEAD}
	controller = &musterv1.AttachResponse{Life: musterv1.Life_LIFE_ALIVE, Controller: &musterv1.ControllerAssignment{}}
)

func TestAFleetHearsOfAChangeInTurns(t *testing.T) {
	const cores, seconds = 2, 5
	now, queue := time.Now(), newNewsQueue(cores)
	toldAtOnce := 0
	var last place
	var wait time.Duration
	for range newsBurst + seconds*cores*newsPerCore {
		last = place{queue: queue}
		var due bool
		if due, wait = last.next(now, alive, dying); due {
			toldAtOnce++
		}
	}
	if toldAtOnce != newsBurst || wait.Round(time.Millisecond) != seconds*time.Second {
		t.Fatalf("%d were told at once, and the last is to wait %s", toldAtOnce, wait)
	}
	if due, left := last.next(now.Add(time.Second), alive, dead); due || left != wait-time.Second {
		t.Errorf("more news moved its turn: due is %t, with %s to go", due, left)
	}
	if due, _ := last.next(now.Add(wait), alive, dead); !due {
		t.Error("it was not told in its turn")
	}
}

func TestWhatDoesNotWaitForATurn(t *testing.T) {
	now, queue := time.Now(), newNewsQueue(1)
	queue.ReserveN(now, newsBurst)
	for name, test := range map[string]struct {
		sent, assignment *musterv1.AttachResponse
		due              bool
	}{
		"the first word":       {nil, alive, true},
		"becoming controller":  {alive, controller, true},
		"ceasing to be one":    {controller, alive, true},
		"nothing that is news": {alive, alive, false},
	} {
		p := place{queue: queue}
		if due, wait := p.next(now, test.sent, test.assignment); due != test.due || wait != 0 {
			t.Errorf("%s: due is %t, with a wait of %s", name, due, wait)
		}
	}
	if queue.TokensAt(now) != 0 {
		t.Error("a turn was used up")
	}
}
