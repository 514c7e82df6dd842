package chaos

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

type verb int

const (
	// write and read are of a register, which starts at 0. No value is written twice.
	write verb = iota
	read
	// count adds one to a counter, which starts at 0, and returns the sum.
	count
)

// call is one request, as its client saw it.
type call struct {
	client int
	verb   verb
	// tag is the value to write, or what tells this count from the others.
	tag int
	// result is the value read, or the sum.
	result       int
	began, ended time.Duration
	// unknown means that no answer came, so it may take effect at any later time.
	unknown bool
}

// settle gives the calls that had no answer the outcome that later evidence
// shows, and drops those that left no trace, which may as well come last. sums
// holds the sum that each count made, by its tag.
func settle(calls []call, sums map[int]int) []porcupine.Operation {
	seen := map[int]bool{}
	for _, c := range calls {
		if c.verb == read && !c.unknown {
			seen[c.result] = true
		}
	}
	var operations []porcupine.Operation
	for _, c := range calls {
		if c.unknown {
			sum, counted := sums[c.tag]
			if tookEffect := c.verb == write && seen[c.tag] || c.verb == count && counted; !tookEffect {
				continue
			}
			c.result, c.ended = sum, math.MaxInt64
		}
		operations = append(operations, porcupine.Operation{ClientId: c.client, Input: c, Call: int64(c.began), Return: int64(c.ended)})
	}
	return operations
}

var registerAndCounter = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		isCount := func(o porcupine.Operation) bool { return o.Input.(call).verb == count }
		return [][]porcupine.Operation{
			slices.DeleteFunc(slices.Clone(history), isCount),
			slices.DeleteFunc(slices.Clone(history), func(o porcupine.Operation) bool { return !isCount(o) }),
		}
	},
	Init: func() any { return 0 },
	Step: func(state, input, _ any) (bool, any) {
		switch value, c := state.(int), input.(call); c.verb {
		case write:
			return true, c.tag
		case read:
			return c.result == value, value
		default:
			return c.result == value+1, value + 1
		}
	},
}

func verdict(calls []call, sums map[int]int) porcupine.CheckResult {
	return porcupine.CheckOperationsTimeout(registerAndCounter, settle(calls, sums), 10*time.Minute)
}

func TestTheCheckerTellsGoodHistoriesFromBad(t *testing.T) {
	lostAnswer := call{verb: write, tag: 1, unknown: true}
	for name, test := range map[string]struct {
		// Each call ends before the next begins.
		calls []call
		sums  map[int]int
		want  porcupine.CheckResult
	}{
		"a stale read":               {[]call{{verb: write, tag: 1}, {verb: write, tag: 2}, {verb: read, result: 1}}, nil, porcupine.Illegal},
		"a lost write":               {[]call{{verb: write, tag: 1}, {verb: read}}, nil, porcupine.Illegal},
		"a count applied twice":      {[]call{{verb: count, result: 1}, {verb: count, result: 3}}, nil, porcupine.Illegal},
		"a lost count":               {[]call{{verb: count, result: 1}, {verb: count, result: 1}}, nil, porcupine.Illegal},
		"an unanswered write, late":  {[]call{lostAnswer, {verb: write, tag: 2}, {verb: read, result: 1}}, nil, porcupine.Ok},
		"an unanswered write, never": {[]call{lostAnswer, {verb: read}}, nil, porcupine.Ok},
		"an unanswered write, twice": {[]call{lostAnswer, {verb: read, result: 1}, {verb: write, tag: 2}, {verb: read, result: 1}}, nil, porcupine.Illegal},
		"an unanswered count":        {[]call{{verb: count, tag: 1, unknown: true}, {verb: count, tag: 2, result: 2}}, map[int]int{1: 1}, porcupine.Ok},
	} {
		for i := range test.calls {
			test.calls[i].began, test.calls[i].ended = time.Duration(2*i), time.Duration(2*i+1)
		}
		if got := verdict(test.calls, test.sums); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
