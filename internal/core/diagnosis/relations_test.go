package diagnosis

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestARelationThatStaysDyingIsReportedOnce(t *testing.T) {
	for age, want := range map[time.Duration][]Finding{
		time.Minute: nil,
		time.Hour:   {{Applications, Problem, "relation web:site proxy:site of model prod", "still not removed after 60 minutes", "waiting for proxy/0"}},
	} {
		e := withWeb()
		dying := []DyingRelation{{Waiting: "waiting for proxy/0", Relation: domain.Relation{Life: domain.Dying, Since: e.Now.Add(-age), Ends: []domain.RelationEnd{
			{EndpointRef: domain.EndpointRef{Application: "web", Name: "site"}}, {EndpointRef: domain.EndpointRef{Application: "proxy", Name: "site"}},
		}}}}
		e.Applications[0].DyingRelations = dying
		e.Applications = append(e.Applications, Application{Application: domain.Application{Key: domain.ApplicationKey{Name: "proxy"}}, Model: "prod", DyingRelations: dying})
		found := lists.Filter(Diagnose(e), func(f Finding) bool { return f.Check == Applications && f.Severity == Problem })
		if !slices.Equal(found, want) {
			t.Errorf("after %s, found %q; want %q", age, found, want)
		}
	}
}
