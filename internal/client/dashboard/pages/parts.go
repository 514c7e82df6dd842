package pages

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/internal/base/alike"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// This file has the small parts that many pages are made of.

// tone is a colour, and with it a shape of icon.
type tone string

const (
	good tone = "good"
	busy tone = "busy"
	warn tone = "warn"
	bad  tone = "bad"
	idle tone = "idle"
)

var healthTones = map[describe.Health]tone{describe.Failing: bad, describe.Unsettled: busy, describe.Well: good}

// badge is a state.
type badge struct {
	Tone tone
	Text string
}

type link struct {
	Text, URL string
	// Current means that it leads to the page that is shown.
	Current bool
}

// button opens a form at URL or, if it has Fields, sends them there at once.
type button struct {
	Text, URL string
	Fields    url.Values
	Danger    bool
}

// fact is a row in a list of properties. One with no value is left out.
type fact struct {
	Name, Value string
	// URL, if set, is where the value leads.
	URL string
}

func known(facts ...fact) []fact {
	return lists.Filter(facts, func(f fact) bool { return f.Value != "" })
}

// when returns text if a condition holds, and otherwise nothing.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// joined puts the parts that are not empty on one line.
func joined(parts ...string) string {
	return strings.Join(lists.Filter(parts, func(part string) bool { return part != "" }), " · ")
}

func (v *view) time(at *timestamppb.Timestamp) string {
	if at == nil {
		return ""
	}
	return v.clock(at.AsTime())
}

func (v *view) parameter(name string) string { return strings.TrimSpace(v.URL.Query().Get(name)) }

// number returns a parameter that is a positive number, or else 0.
func (v *view) number(name string) int64 {
	n, _ := strconv.ParseInt(v.parameter(name), 10, 64)
	return max(n, 0)
}

// with returns the page's own URL with some parameters changed, given as names and values.
// An empty value removes its parameter. It leads to the first page of a table, unless it says otherwise.
func (v *view) with(pairs ...string) string {
	query := v.URL.Query()
	query.Del(pageParameter)
	query.Del(ranParameter)
	for pair := range slices.Chunk(pairs, 2) {
		if query.Set(pair[0], pair[1]); pair[1] == "" {
			query.Del(pair[0])
		}
	}
	return (&url.URL{Path: v.URL.Path, RawQuery: query.Encode()}).String()
}

const (
	pageParameter = "page"
	pageSize      = 100
)

// pager leads to the other pages of a table. It is not drawn if there is none.
type pager struct{ Text, Previous, Next string }

// paged returns the page of some items that the URL asks for.
func paged[T any](v *view, items []T) ([]T, pager) {
	last := max((len(items)+pageSize-1)/pageSize, 1)
	page := int(min(max(v.number(pageParameter), 1), int64(last)))
	from, to := (page-1)*pageSize, min(page*pageSize, len(items))
	return items[from:to], pager{
		Text:     fmt.Sprintf("%d to %d of %d", from+1, to, len(items)),
		Previous: when(page > 1, v.with(pageParameter, strconv.Itoa(page-1))),
		Next:     when(page < last, v.with(pageParameter, strconv.Itoa(page+1))),
	}
}

// share is how many things are in one state.
type share struct {
	badge
	Count int
	// Start and Width place it in a bar, in percent.
	Start, Width float64
	// URL, if set, shows only those things.
	URL     string
	Current bool
}

// tally counts things by their states, the worst first.
func tally[T any](items []T, state func(T) badge) []share {
	return tallyInOrder(items, state, []tone{bad, warn, busy, idle, good})
}

func tallyInOrder[T any](items []T, state func(T) badge, rank []tone) []share {
	groups := alike.Group(lists.Map(items, state), 1, func(b badge) string { return string(b.Tone) + b.Text })
	shares := lists.Map(groups, func(group []badge) share { return share{badge: group[0], Count: len(group)} })
	slices.SortFunc(shares, func(a, b share) int {
		return cmp.Or(cmp.Compare(slices.Index(rank, a.Tone), slices.Index(rank, b.Tone)), cmp.Compare(a.Text, b.Text))
	})
	// One failure among thousands still gets a sliver of the bar.
	const narrowest = 2.0
	start, rest := 0.0, 100-narrowest*float64(len(shares))
	for i := range shares {
		shares[i].Start, shares[i].Width = start, narrowest+rest*float64(shares[i].Count)/float64(len(items))
		start += shares[i].Width
	}
	return shares
}
