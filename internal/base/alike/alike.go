// Package alike shortens long lists for people, by putting together the items that say the same.
package alike

import (
	"regexp"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
)

// Group puts together the items of each likeness that at least smallest have. Each group is where its first member was.
func Group[T any](items []T, smallest int, likeness func(T) string) (groups [][]T) {
	keys, byKey := lists.Map(items, likeness), map[string][]T{}
	for i, item := range items {
		byKey[keys[i]] = append(byKey[keys[i]], item)
	}
	shown := map[string]bool{}
	for i, key := range keys {
		if len(byKey[key]) < smallest {
			groups = append(groups, items[i:i+1])
		} else if !shown[key] {
			groups, shown[key] = append(groups, byKey[key]), true
		}
	}
	return groups
}

var timeOrDuration = regexp.MustCompile(`\d\d:\d\d:\d\d|\b(\d+h)?(\d+m)?\d+s\b|\b\d+ (minutes|hours|days)\b`)

// Gist is a message without what is particular to its subject: times, and the subject's own names.
func Gist(message string, own ...string) string {
	words := strings.Fields(withoutTimes(message))
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return slices.Contains(own, strings.Trim(word, `"():;,.`)) }), " ")
}

// withoutTimes spares the pattern, which is slow, the words before the first digit.
func withoutTimes(message string) string {
	digit := strings.IndexAny(message, "0123456789")
	if digit < 0 {
		return message
	}
	word := strings.LastIndexByte(message[:digit], ' ') + 1
	return message[:word] + timeOrDuration.ReplaceAllString(message[word:], "")
}
