package maas

import (
	"fmt"
	"slices"
	"strings"
)

// requirement is one thing that a node or a VM host must satisfy.
type requirement[T any] struct {
	verb verb
	// object completes the verb, as in "has" and "tag juju".
	object string
	met    func(T) bool
	// implied requirements are mentioned only when they rule something out.
	implied bool
	// hint, if set, says more about the last few that it ruled out.
	hint func(rejected []T) string
}

type verb struct{ one, many string }

var (
	has = verb{"has", "have"}
	is  = verb{"is", "are"}
)

func (v verb) count(n int) string {
	if n == 1 {
		return "1 " + v.one
	}
	return fmt.Sprintf("%d %s", n, v.many)
}

// sift returns the items that meet every requirement. If there are none, it
// tells how they dwindled, starting from a count of what it was given.
func sift[T any](items []T, what verb, requirements []requirement[T]) (left []T, shortfall string) {
	story := []string{what.count(len(items))}
	if len(items) == 0 {
		return nil, story[0] + wishList(requirements)
	}
	for _, r := range requirements {
		left = slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !r.met(item) })
		if len(left) == 0 {
			story = append(story, "none of those "+r.verb.one+" "+r.object)
			if r.hint != nil {
				story = append(story, r.hint(items))
			}
			return nil, strings.Join(story, "; ")
		}
		if !r.implied || len(left) < len(items) {
			story = append(story, r.verb.count(len(left))+" "+r.object)
		}
		items = left
	}
	return items, ""
}

func wishList[T any](requirements []requirement[T]) string {
	if wanted := wishes(requirements); len(wanted) > 0 {
		return "; waiting for one that " + strings.Join(wanted, " and ")
	}
	return ""
}

// wishes words the requirements that someone asked for, as in "has tag juju".
func wishes[T any](requirements []requirement[T]) (wanted []string) {
	for _, r := range requirements {
		if !r.implied {
			wanted = append(wanted, r.verb.one+" "+r.object)
		}
	}
	return wanted
}
