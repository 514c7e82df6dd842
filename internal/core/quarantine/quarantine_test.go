package quarantine

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

func minute(n int) time.Time { return time.Date(2026, 1, 1, 0, n, 0, 0, time.UTC) }

// run is a deployment. It succeeded if it has no kind.
type run struct {
	node     domain.InstanceID
	recipe   domain.Recipe
	from, to int
	kind     domain.FailureKind
}

func play(runs []run) (site []domain.Node, bad domain.Node) {
	nodes := map[domain.InstanceID]domain.Node{}
	for _, r := range runs {
		node, d := nodes[r.node], domain.Deployment{Recipe: r.recipe, Began: minute(r.from), Ended: minute(r.to)}
		if node.ID = r.node; r.kind == "" {
			nodes[r.node] = AfterSuccess(node, d)
		} else {
			d.Failure = &domain.Failure{Kind: r.kind}
			nodes[r.node] = AfterFailure(node, d)
		}
	}
	for _, node := range nodes {
		site = append(site, node)
	}
	return site, nodes["x"]
}

func TestAtFault(t *testing.T) {
	const failed, silent, month = domain.DeployFailed, domain.TimedOut, 31 * 24 * 60
	for _, c := range []struct {
		name string
		want bool
		runs []run
	}{
		{"once", false, []run{{"a", "r", 0, 9, ""}, {"x", "r", 0, 10, failed}}},
		{"twice beside a success", true, []run{{"a", "r", 0, 9, ""}, {"x", "r", 0, 30, silent}, {"x", "r", 31, 60, silent}}},
		{"twice around a success", true, []run{{"x", "r", 0, 30, silent}, {"a", "r", 31, 40, ""}, {"x", "r", 900, 930, silent}}},
		{"twice before a slower success", true, []run{{"x", "r", 0, 1, failed}, {"x", "r", 2, 3, failed}, {"a", "r", 0, 9, ""}}},
		{"the last free node", true, []run{{"a", "r", 0, 9, ""}, {"x", "r", 60, 70, failed}, {"x", "r", 71, 80, failed}}},
		{"in two models that both work", true, []run{{"a", "r", 0, 9, ""}, {"x", "r", 0, 30, silent}, {"b", "s", 40, 49, ""}, {"x", "s", 40, 70, silent}}},
		{"beside another bad node", true, []run{{"a", "r", 0, 9, ""}, {"b", "r", 0, 30, silent}, {"x", "r", 0, 30, silent}, {"x", "r", 31, 60, silent}}},
		{"with nothing to compare", false, []run{{"x", "r", 0, 9, failed}, {"x", "r", 10, 19, failed}}},
		{"long after the last success", false, []run{{"a", "r", 0, 9, ""}, {"x", "r", 3000, 3010, failed}, {"x", "r", 3011, 3020, failed}}},
		{"unreachable controllers", false, []run{{"a", "r", 0, 9, ""}, {"x", "r", 10, 40, silent}, {"x", "r", 41, 70, silent}}},
		{"a missing image", false, []run{{"a", "r", 0, 9, ""}, {"b", "r", 10, 15, failed}, {"x", "r", 16, 20, failed}, {"x", "r", 21, 25, failed}}},
		{"bad user data in one model", false, []run{{"a", "r", 0, 9, ""}, {"x", "typo", 0, 30, failed}, {"x", "typo", 31, 60, failed}}},
		{"a common cause that was then fixed", false, []run{{"x", "r", 0, 9, failed}, {"x", "r", 10, 19, failed}, {"a", "r", 20, 29, ""}}},
		{"most fail alike", false, []run{{"a", "r", 0, 9, ""}, {"b", "r", 0, 30, silent}, {"c", "r", 0, 30, silent}, {"x", "r", 0, 30, silent}, {"x", "r", 31, 60, silent}}},
		{"with a success of its own between", false, []run{{"x", "r", 0, 9, failed}, {"x", "r", 10, 19, ""}, {"a", "r", 0, 25, ""}, {"x", "r", 20, 29, failed}}},
		{"a month apart", false, []run{{"x", "r", 0, 9, failed}, {"a", "r", month, month + 5, ""}, {"x", "r", month, month + 9, failed}}},
	} {
		if site, node := play(c.runs); AtFault(node, site) != c.want {
			t.Errorf("%s: got %v; want %v", c.name, !c.want, c.want)
		}
	}
}

func TestWithheld(t *testing.T) {
	for _, c := range []struct {
		nodes, forgotten, quarantined int
		want                          bool
	}{{1, 0, 0, false}, {19, 0, 1, true}, {20, 0, 1, false}, {20, 0, 2, true}, {10, 50, 1, true}} {
		site := make([]domain.Node, c.nodes+c.forgotten)
		for i := range site {
			if site[i].ID = domain.InstanceID(fmt.Sprint(i)); i < c.nodes {
				site[i].Seen = minute(0)
			}
			if i < c.quarantined {
				site[i].Quarantine = &domain.Quarantine{}
			}
		}
		if got := Withheld(site, []domain.InstanceID{"0"}, minute(1)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestRecipeHoldsOnlyWhatCanFailADeployment(t *testing.T) {
	plain := RecipeOf(domain.Machine{}, "amd64", nil)
	if RecipeOf(domain.Machine{Label: "web"}, "amd64", config.Values{"provisioning-retries": "0"}) != plain {
		t.Error("a label or the retries changed the recipe")
	}
	if RecipeOf(domain.Machine{}, "amd64", config.Values{"cloudinit-userdata": "x"}) == plain || RecipeOf(domain.Machine{}, "arm64", nil) == plain {
		t.Error("user data or the architecture left the recipe as it was")
	}
}
