// Package lists has the operations on slices that package slices lacks. None changes its argument.
package lists

import (
	"fmt"
	"slices"
	"strings"
)

// Map converts each item. It returns nil only for nil, since JSON keeps nil and empty apart.
func Map[From, To any](items []From, convert func(From) To) []To {
	if items == nil {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Filter returns the items that match, or nil if none does.
func Filter[T any](items []T, match func(T) bool) (kept []T) {
	for _, item := range items {
		if match(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Find returns the first item that matches, or else the zero value and false.
func Find[T any](items []T, match func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return item, false
}

// Abridge joins the first items, up to a limit, and counts the rest: "1, 2 and 5 more".
func Abridge(items []string, separator string, limit int) string {
	if more := len(items) - limit; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], separator), more)
	}
	return strings.Join(items, separator)
}
