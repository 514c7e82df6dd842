package statuscmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/alike"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// This file lets machines and units that are alike share a row.

const (
	// mostUngrouped is the most rows that a table on a terminal has before those that are alike share one.
	mostUngrouped = 20
	// smallestGroup is the fewest that share a row.
	smallestGroup = 3
)

// membersCell names a group's members in a narrow column, and says whether it names them all.
func membersCell(names []string) (cell string, whole bool) {
	const widest = 16
	ranges := alike.Ranges(names)
	if cell = strings.Join(ranges, ","); len(cell) <= widest || len(ranges) == 1 {
		return cell, true
	}
	return ranges[0] + ",...", false
}

// distinctCell lists the different values that a group has, or counts them if they are many.
func distinctCell[T any](group []T, plural string, value func(T) string) string {
	const widest = 12
	values := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lists.Map(group, value)))), func(v string) bool { return v == "" })
	if cell := strings.Join(values, ","); len(cell) <= widest || len(values) == 1 {
		return cell
	}
	return fmt.Sprintf("%d %s", len(values), plural)
}

// arrange returns the rows of a table. On a terminal the worst come first, and in a long table those that are alike share one.
func arrange[T any](r report, items []T, healthOf func(T) describe.Health, likeness func(T) string) [][]T {
	if r.width > 0 {
		items = describe.WorstFirst(items, healthOf)
	}
	if r.groups(len(items)) {
		return alike.Group(items, smallestGroup, likeness)
	}
	return slices.Collect(slices.Chunk(items, 1))
}

// groups reports whether a table with so many rows is grouped.
func (r report) groups(rows int) bool { return r.width > 0 && rows > mostUngrouped }
