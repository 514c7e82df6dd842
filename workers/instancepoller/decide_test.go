package instancepoller

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestOnlyAFewBootingInALargeFleetAreLookedUp(t *testing.T) {
	const second = time.Second
	for name, test := range map[string]struct {
		booting, attempts        int
		joined                   bool
		sinceListed, sinceLooked time.Duration
		want                     look
		after                    time.Duration
	}{
		"an idle fleet":            {attempts: 10000, sinceListed: second, sinceLooked: second, want: listAll, after: idleInterval - second},
		"one in a small fleet":     {booting: 1, attempts: 10, want: listAll, after: second},
		"one in a large fleet":     {booting: 1, attempts: 10000, sinceListed: 5 * second, want: lookUpEager, after: second},
		"one that has just joined": {booting: 1, attempts: 10000, joined: true, want: lookUpEager},
		"many in a large fleet":    {booting: mostLookups + 1, attempts: 10000, want: listAll, after: second},
		"a listing is overdue":     {booting: 1, attempts: 10000, sinceListed: idleInterval, sinceLooked: 2 * second, want: listAll},
	} {
		eager := map[domain.MachineKey]domain.Attempt{}
		for i := range test.booting {
			eager[domain.MachineKey{ID: domain.MachineID(fmt.Sprint(i))}] = domain.Attempt{Phase: domain.Booting}
		}
		if got, after := nextLook(eager, test.attempts, test.joined, test.sinceListed, test.sinceLooked); got != test.want || after != test.after {
			t.Errorf("%s: look %d after %s; want %d after %s", name, got, after, test.want, test.after)
		}
	}
}
