package selector_test

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/selector"
)

var site = selector.Model{Name: "prod", Machines: []selector.Machine{
	{ID: "0", Hostnames: []string{"ctl.maas", "ctl"}, Zone: "a", Tags: []string{"infra"}, Applications: []string{"ntp"}, Controller: true},
	{ID: "1", Label: "web", Hostnames: []string{"node1.dc1", "Alpha"}, Instance: "4y3hbp", Zone: "a", Applications: []string{"web", "ntp"}},
	{ID: "1/lxd/0", Label: "cache", Zone: "a", Tags: []string{"ssd"}, Applications: []string{"db"}},
	{ID: "2", Label: "web", Hostnames: []string{"node1.dc2", ""}, Zone: "b", Tags: []string{"ssd"}, Applications: []string{"web"}},
	{ID: "3", Label: "2", Hostnames: []string{"10.0.0.3"}},
	{ID: "4", Label: "db", Hostnames: []string{"bare"}},
}}

func check(t *testing.T, choose func([]selector.Selector) ([]domain.MachineID, error), cases map[string]string) {
	t.Helper()
	for line, want := range cases {
		var ids []domain.MachineID
		selectors, err := selector.ParseAll(strings.Split(line, " "))
		if err == nil {
			ids, err = choose(selectors)
		}
		if part, wantsError := strings.CutPrefix(want, "!"); wantsError && (err == nil || !strings.Contains(err.Error(), part)) {
			t.Errorf("%q: got %v, %v; want the error %q", line, ids, err, part)
		} else if !wantsError && (err != nil || domain.JoinIDs(ids) != want) {
			t.Errorf("%q: got %v, %v; want %s", line, ids, err, want)
		}
	}
}

func TestSelect(t *testing.T) {
	check(t, site.Select, map[string]string{
		"99 1/lxd/0":       "99, 1/lxd/0",
		"2 web":            "2, 1",
		"2":                "2",
		"label=2":          "3",
		"alpha NODE1.dc2.": "1, 2",
		"bare.maas":        "4",
		"ctl.other":        "!no machine matches",
		"4y3hbp":           "1",
		"10.0.0.3":         "3",
		"zone=a":           "0, 1",
		"tag=ssd":          "2",
		"application=db":   "1/lxd/0",
		"hostname=node1":   "1, 2",
		"node1":            "!1 (node1.dc1), 2 (node1.dc2)",
		"db":               "!label=db for 4; or application=db for 1/lxd/0",
		"web wbe":          `!no machine matches "wbe" in model "prod"; did you mean "web"?`,
		"ssd":              `!did you mean "tag=ssd"?`,
		"zone=north":       "!zone can be a, b",
		"zones=a":          `!did you mean "zone"?`,
		"zone=":            "!nothing after",
		"web*":             "!only status takes wildcards",
		"01":               "!is not a machine id",
		"":                 "!is not a machine id",
		"web/0":            "!is not a machine id",
	})
}

func TestNoControllerIsWipedUnawares(t *testing.T) {
	check(t, site.SelectToWipe, map[string]string{
		"zone=a":     "!would also wipe a controller: 0 (ctl.maas); add its id if you mean that, or else name only the others: 1",
		"ntp":        "!would also wipe a controller",
		"zone=a ctl": "0, 1",
		"tag=infra":  "0",
		"zone=b":     "2",
	})
	// enable-ha has converted one of a label's machines.
	converted := selector.Model{Machines: []selector.Machine{
		{ID: "1", Label: "web", Applications: []string{"web"}, Controller: true}, {ID: "2", Label: "web", Applications: []string{"web"}},
	}}
	check(t, converted.SelectToWipe, map[string]string{"web": "!would also wipe a controller: 1", "web 1": "1, 2"})
}

func TestAPatternForIDsLeavesOutNumberedLabels(t *testing.T) {
	for text, want := range map[string]string{"2*": "2", "label=2*": "3", "zone=?": "0, 1, 2", "node*": "1, 2", "1/*/*": "1/lxd/0"} {
		pattern, err := selector.ParsePattern(text)
		var ids []domain.MachineID
		for _, m := range site.Machines {
			if pattern.MatchesPattern(m) {
				ids = append(ids, m.ID)
			}
		}
		if err != nil || domain.JoinIDs(ids) != want {
			t.Errorf("%s: got %v, %v; want %s", text, ids, err, want)
		}
	}
}
