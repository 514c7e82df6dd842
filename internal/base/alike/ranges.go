package alike

import (
	"strconv"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
)

// Ranges shortens runs of three or more names that count up by one: "web/3", "web/4" and "web/5" become "web/3-5".
func Ranges(names []string) []string {
	ranges, _ := firstRanges(names, len(names))
	return ranges
}

// firstRanges also returns the names that are left after some number of ranges.
func firstRanges(names []string, most int) (ranges, rest []string) {
	for len(names) > 0 && len(ranges) < most {
		prefix, first := splitNumber(names[0])
		run := 1
		for first >= 0 && run < len(names) && names[run] == prefix+strconv.Itoa(first+run) {
			run++
		}
		if run < 3 {
			ranges, names = append(ranges, names[0]), names[1:]
			continue
		}
		ranges, names = append(ranges, names[0]+"-"+strconv.Itoa(first+run-1)), names[run:]
	}
	return ranges, names
}

// splitNumber returns -1 for a name that does not end in a number.
func splitNumber(name string) (prefix string, number int) {
	prefix = strings.TrimRight(name, "0123456789")
	number, err := strconv.Atoi(name[len(prefix):])
	if err != nil {
		return name, -1
	}
	return prefix, number
}

// List names a group's members as briefly as it can, and only counts the rest of a long list.
func List(names []string) string {
	const mostRanges = 20
	ranges, rest := firstRanges(names, mostRanges)
	return lists.Abridge(append(ranges, rest...), ", ", mostRanges)
}
