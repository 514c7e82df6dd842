// Package adoption decides which of a cloud's instances an operator means, and
// what is to be done with each. It does no I/O.
package adoption

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/plugins"
)

// Miss is a host that names no one instance.
type Miss struct{ Host, Reason string }

// Select returns, once each, the instances that the hosts name and then the
// installed ones that have all the tags.
func Select(all []plugins.Adoptee, hosts, tags []string) (chosen []plugins.Adoptee, misses []Miss) {
	byName := map[string][]int{}
	var known []string
	for i, adoptee := range all {
		known = append(known, adoptee.Instance.Name)
		for _, name := range append([]string{string(adoptee.Instance.ID), adoptee.Instance.Name}, adoptee.Aliases...) {
			if name = strings.ToLower(name); name != "" && !slices.Contains(byName[name], i) {
				byName[name] = append(byName[name], i)
			}
		}
	}
	taken := map[int]bool{}
	take := func(i int) {
		if !taken[i] {
			taken[i], chosen = true, append(chosen, all[i])
		}
	}
	for _, host := range hosts {
		switch found := byName[strings.ToLower(host)]; len(found) {
		case 0:
			misses = append(misses, Miss{host, "the cloud shows muster nothing of that name or id" + suggest.Hint(host, known)})
		case 1:
			take(found[0])
		default:
			misses = append(misses, Miss{host, fmt.Sprintf("that could mean %s or %s", describe(all[found[0]]), describe(all[found[1]]))})
		}
	}
	for i, adoptee := range all {
		instance := adoptee.Instance
		lacks := func(tag string) bool { return !slices.Contains(instance.Hardware.Tags, tag) }
		installed := instance.State == plugins.StateRunning || instance.State == plugins.StateStopped
		if len(tags) > 0 && installed && !slices.ContainsFunc(tags, lacks) {
			take(i)
		}
	}
	return chosen, misses
}

func describe(adoptee plugins.Adoptee) string {
	return fmt.Sprintf("%s (%s)", adoptee.Instance.Name, adoptee.Instance.ID)
}
