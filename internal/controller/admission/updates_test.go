package admission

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
	now, pacer := time.Now(), NewUpdatePacer(cores)
	toldAtOnce := 0
	var last PacedStream
	var wait time.Duration
	for range updateBurst + seconds*cores*updatesPerCore {
		last = pacer.Stream()
		var due bool
		if due, wait = last.Next(now, alive, dying); due {
			toldAtOnce++
		}
	}
	if toldAtOnce != updateBurst || wait.Round(time.Millisecond) != seconds*time.Second {
		t.Fatalf("%d were told at once, and the last is to wait %s", toldAtOnce, wait)
	}
	if due, left := last.Next(now.Add(time.Second), alive, dead); due || left != wait-time.Second {
		t.Errorf("another change moved its turn: due is %t, with %s to go", due, left)
	}
	if due, _ := last.Next(now.Add(wait), alive, dead); !due {
		t.Error("it was not told in its turn")
	}
}

func TestWhatDoesNotWaitForATurn(t *testing.T) {
	now, pacer := time.Now(), NewUpdatePacer(1)
	pacer.queue.ReserveN(now, updateBurst)
	for name, test := range map[string]struct {
		sent, assignment *musterv1.AttachResponse
		due              bool
	}{
		"the first assignment": {nil, alive, true},
		"becoming controller":  {alive, controller, true},
		"ceasing to be one":    {controller, alive, true},
		"no change":            {alive, alive, false},
	} {
		p := pacer.Stream()
		if due, wait := p.Next(now, test.sent, test.assignment); due != test.due || wait != 0 {
			t.Errorf("%s: due is %t, with a wait of %s", name, due, wait)
		}
	}
	if pacer.queue.TokensAt(now) != 0 {
		t.Error("a turn was used up")
	}
}
