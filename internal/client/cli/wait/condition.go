package wait

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/client/cli/wait/internal/query"
)

// observation is the state, at one check, of the thing that wait-for waits for.
type observation struct {
	// record is nil if there is no such thing.
	record query.Record
	// failure says why it will not come up without an operator.
	failure string
}

// condition judges observations of one thing.
type condition struct {
	query query.Query
	// blank is a record of the right shape.
	blank query.Record
	// givesUp ends the wait at a failure. It is false for the user's own query, which may be waiting for one.
	givesUp bool

	last query.Record
}

func (c *condition) judge(seen observation) (State, string) {
	if seen.record == nil {
		return c.judgeAbsence()
	}
	c.last = seen.record
	switch holds, err := c.query.Holds(seen.record); {
	case err != nil:
		return Failed, err.Error()
	case holds:
		return Reached, c.describe()
	case c.givesUp && seen.failure != "":
		return Failed, seen.failure
	default:
		return Waiting, c.describe()
	}
}

// judgeAbsence counts what is not there as dead, but only for a query that
// turns on it: status!="pending" must not hold of a mistyped id.
func (c *condition) judgeAbsence() (State, string) {
	with := func(life query.Text) (query.Record, bool) {
		record := maps.Clone(c.blank)
		record["life"] = life
		holds, err := c.query.Holds(record)
		return record, holds && err == nil
	}
	_, ifAlive := with("alive")
	switch dead, ifDead := with("dead"); {
	case ifDead && !ifAlive:
		c.last = dead
		return Reached, "gone"
	case c.last != nil:
		return Failed, removedMeanwhile
	default:
		return Waiting, "does not exist"
	}
}

// describe gives the values that the query reads.
func (c *condition) describe() string {
	var parts []string
	for _, name := range c.query.Names() {
		parts = append(parts, fmt.Sprintf("%s: %s", name, brief(c.last[name])))
	}
	return strings.Join(parts, ", ")
}

// brief shows a list as a count of each status.
func brief(value query.Value) string {
	list, isList := value.(query.List)
	if !isList {
		return fmt.Sprint(value)
	}
	counts := map[string]int{}
	for _, item := range list {
		counts[fmt.Sprint(cmp.Or(item["status"], item["workload-status"]))]++
	}
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, " and ")
}
