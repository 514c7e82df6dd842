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

// applyRequirements returns the items that meet every requirement. If there are none, it
// says how many were left after each requirement, as in "3 nodes ready; 2 have
// tag juju; none of those is in zone a".
func applyRequirements[T any](items []T, what verb, requirements []requirement[T]) (left []T, shortfall string) {
	steps := []string{what.count(len(items))}
	if len(items) == 0 {
		if wanted := describeRequested(requirements); len(wanted) > 0 {
			steps = append(steps, "waiting for one that "+strings.Join(wanted, " and "))
		}
		return nil, strings.Join(steps, "; ")
	}
	for _, r := range requirements {
		left = slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !r.met(item) })
		if len(left) == 0 {
			steps = append(steps, "none of those "+r.verb.one+" "+r.object)
			if r.hint != nil {
				steps = append(steps, r.hint(items))
			}
			return nil, strings.Join(steps, "; ")
		}
		if !r.implied || len(left) < len(items) {
			steps = append(steps, r.verb.count(len(left))+" "+r.object)
		}
		items = left
	}
	return items, ""
}

// describeRequested describes the requirements that someone asked for, as in "has tag juju".
func describeRequested[T any](requirements []requirement[T]) (wanted []string) {
	for _, r := range requirements {
		if !r.implied {
			wanted = append(wanted, r.verb.one+" "+r.object)
		}
	}
	return wanted
}

type requirements[T any] []requirement[T]

func (rs *requirements[T]) add(v verb, object string, met func(T) bool) {
	*rs = append(*rs, requirement[T]{verb: v, object: object, met: met})
}

func (rs *requirements[T]) imply(v verb, object string, met func(T) bool) {
	*rs = append(*rs, requirement[T]{verb: v, object: object, met: met, implied: true})
}
