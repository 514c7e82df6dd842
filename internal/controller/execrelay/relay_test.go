package execrelay

import (
	stderrors "errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestGiveUp(t *testing.T) {
	began := time.Unix(1000, 0)
	at := began.Add
	for _, c := range []struct {
		progress progress
		want     string
	}{
		{progress{now: at(9 * time.Second), limit: time.Second}, "wait"},
		{progress{now: at(11 * time.Second), limit: time.Second}, "false its agent did not respond within 10s"},
		{progress{now: at(59 * time.Second), limit: time.Hour}, "wait"},
		{progress{now: at(61 * time.Second), limit: time.Hour}, "false its agent did not respond within 1m0s"},
		{progress{now: began, limit: time.Hour, down: true}, "false the machine is down"},
		{progress{now: at(time.Minute), taken: began, limit: time.Hour, down: true}, "true the machine went down"},
		{progress{now: at(139 * time.Second), taken: at(50 * time.Second), limit: time.Minute}, "wait"},
		{progress{now: at(141 * time.Second), taken: at(50 * time.Second), limit: time.Minute}, "true its agent did not answer within 1m30s"},
	} {
		c.progress.began = began
		got := "wait"
		if unanswered, ok := stderrors.AsType[*Unanswered](giveUp(c.progress)); ok {
			got = fmt.Sprint(unanswered.Taken, " ", unanswered.Reason)
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %q; want %q", c.progress, got, c.want)
		}
	}
}

func TestATicketIsOfNoUseToAnotherMachine(t *testing.T) {
	r, waiting := NewExchange(Config{}), &waiter{request: message{Machine: domain.MachineKey{Model: "m", ID: "1"}, Ticket: "t", Body: []byte("secret")}}
	r.waiting["t"] = waiting
	for _, other := range []domain.MachineKey{{Model: "m", ID: "2"}, {Model: "n", ID: "1"}, {Model: "m", ID: "1/lxd/0"}} {
		taken, _ := r.onTake(t.Context(), "", message{Machine: other, Ticket: "t"})
		wanted, _ := r.onAnswer(t.Context(), "", message{Machine: other, Ticket: "t"})
		if taken.Body != nil || wanted || waiting.answer != nil || !waiting.taken.IsZero() {
			t.Errorf("%v took %q, and its answer was wanted: %t", other, taken.Body, wanted)
		}
	}
}

func TestARequestIsTakenOnlyOnTheSystemThatItIsFor(t *testing.T) {
	r, machine := NewExchange(Config{Clock: clock.WallClock}), domain.MachineKey{Model: "m", ID: "1"}
	r.waiting["t"] = &waiter{request: message{Machine: machine, System: System{"old", "first"}, Ticket: "t", Body: []byte("drain")}}
	for on, want := range map[System]string{{"new", "first"}: "", {"old", "second"}: "", {"old", "first"}: "drain", {"old", ""}: "drain", {}: "drain"} {
		if taken, _ := r.onTake(t.Context(), "", message{Machine: machine, System: on, Ticket: "t"}); string(taken.Body) != want {
			t.Errorf("an agent on %v took %q; want %q", on, taken.Body, want)
		}
	}
}

func TestOneStreamsEndLeavesAnotherItsInbox(t *testing.T) {
	machine := domain.MachineKey{Model: "m", ID: "1"}
	for ends, name := range []string{"the older", "the newer"} {
		r := NewExchange(Config{})
		var tickets [2]<-chan *musterv1.Ticket
		var leave [2]func()
		for i := range tickets {
			tickets[i], leave[i] = r.Inbox(machine, fmt.Sprint("run ", i))
		}
		leave[ends]()
		// More than fit, since a stuck stream must hold up nobody.
		for range 2 * inboxSize {
			if attached, _ := r.onOffer(t.Context(), "holder", message{Machine: machine, Ticket: "t"}); !attached || len(tickets[1-ends]) == 0 {
				t.Fatalf("once %s stream has ended, an offer does not reach the other", name)
			}
		}
		leave[1-ends]()
		if attached, _ := r.onOffer(t.Context(), "holder", message{Machine: machine, Ticket: "t"}); attached {
			t.Error("the machine is attached without a stream")
		}
	}
}
