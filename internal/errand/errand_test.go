package errand

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/domain"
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
		if unanswered, ok := errors.AsType[*Unanswered](giveUp(c.sight)); ok {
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

func TestAnOldStreamsEndLeavesTheNewOneItsInbox(t *testing.T) {
	e, machine := NewExchange(Config{}), domain.MachineKey{Model: "m", ID: "1"}
	_, leaveOld := e.Inbox(machine)
	tickets, leave := e.Inbox(machine)
	leaveOld()
	// More than fit, since a stuck stream must hold up nobody.
	for range 2 * inboxSize {
		if attached, _ := e.onOffer(t.Context(), "holder", parcel{Machine: machine, Ticket: "t"}); !attached || len(tickets) == 0 {
			t.Fatal("the offer did not reach the new stream")
		}
	}
	leave()
	if attached, _ := e.onOffer(t.Context(), "holder", parcel{Machine: machine, Ticket: "t"}); attached {
		t.Error("the machine is attached without a stream")
	}
}
