package errand

import (
	stderrors "errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestGiveUp(t *testing.T) {
	began := time.Unix(1000, 0)
	at := began.Add
	for _, c := range []struct {
		sight sight
		want  string
	}{
		{sight{now: at(9 * time.Second), limit: time.Second}, "wait"},
		{sight{now: at(11 * time.Second), limit: time.Second}, "false its agent did not respond within 10s"},
		{sight{now: at(59 * time.Second), limit: time.Hour}, "wait"},
		{sight{now: at(61 * time.Second), limit: time.Hour}, "false its agent did not respond within 1m0s"},
		{sight{now: began, limit: time.Hour, down: true}, "false the machine is down"},
		{sight{now: at(time.Minute), taken: began, limit: time.Hour, down: true}, "true the machine went down"},
		{sight{now: at(139 * time.Second), taken: at(50 * time.Second), limit: time.Minute}, "wait"},
		{sight{now: at(141 * time.Second), taken: at(50 * time.Second), limit: time.Minute}, "true its agent did not answer within 1m30s"},
	} {
		c.sight.began = began
		got := "wait"
		if unanswered, ok := stderrors.AsType[*Unanswered](giveUp(c.sight)); ok {
			got = fmt.Sprint(unanswered.Taken, " ", unanswered.Reason)
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %q; want %q", c.sight, got, c.want)
		}
	}
}

func TestATicketIsOfNoUseToAnotherMachine(t *testing.T) {
	e, held := NewExchange(Config{}), &waiter{errand: parcel{Machine: domain.MachineKey{Model: "m", ID: "1"}, Ticket: "t", Body: []byte("secret")}}
	e.waiting["t"] = held
	for _, other := range []domain.MachineKey{{Model: "m", ID: "2"}, {Model: "n", ID: "1"}, {Model: "m", ID: "1/lxd/0"}} {
		taken, _ := e.onTake(t.Context(), "", parcel{Machine: other, Ticket: "t"})
		wanted, _ := e.onAnswer(t.Context(), "", parcel{Machine: other, Ticket: "t"})
		if taken.Body != nil || wanted || held.answer != nil || !held.taken.IsZero() {
			t.Errorf("%v took %q, and its answer was wanted: %t", other, taken.Body, wanted)
		}
	}
}

func TestOneStreamsEndLeavesAnotherItsInbox(t *testing.T) {
	machine := domain.MachineKey{Model: "m", ID: "1"}
	for ends, name := range []string{"the older", "the newer"} {
		e := NewExchange(Config{})
		var tickets [2]<-chan *musterv1.Ticket
		var leave [2]func()
		for i := range tickets {
			tickets[i], leave[i] = e.Inbox(machine, fmt.Sprint("run ", i))
		}
		leave[ends]()
		// More than fit, since a stuck stream must hold up nobody.
		for range 2 * inboxSize {
			if attached, _ := e.onOffer(t.Context(), "holder", parcel{Machine: machine, Ticket: "t"}); !attached || len(tickets[1-ends]) == 0 {
				t.Fatalf("once %s stream has ended, an offer does not reach the other", name)
			}
		}
		leave[1-ends]()
		if attached, _ := e.onOffer(t.Context(), "holder", parcel{Machine: machine, Ticket: "t"}); attached {
			t.Error("the machine is attached without a stream")
		}
	}
}
