package api

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestANewDefinitionMustShowEveryInstanceInUse(t *testing.T) {
	attempt := func(id plugins.InstanceID, claim plugins.Claim) domain.Attempt {
		return domain.Attempt{Claim: claim, Instance: plugins.Instance{ID: id}}
	}
	marked := func(id plugins.InstanceID, claim plugins.Claim) plugins.Instance {
		return plugins.Instance{ID: id, Mark: plugins.Mark{Claim: claim}}
	}
	owned := allocation{
		attempts: []domain.Attempt{attempt("old", "a"), attempt("new", "b"), attempt("leaving", "c"), attempt("", "d")},
		inUse:    map[plugins.Claim]bool{"a": true, "b": true},
	}
	onlyLeaving := allocation{attempts: []domain.Attempt{attempt("leaving", "c")}}
	for name, c := range map[string]struct {
		owned   allocation
		listed  []plugins.Instance
		refusal string
	}{
		"the same site":             {owned, []plugins.Instance{marked("old", "a"), marked("new", "b")}, ""},
		"one mark is unreadable":    {owned, []plugins.Instance{marked("old", "a"), marked("new", "")}, ""},
		"every mark is unreadable":  {owned, []plugins.Instance{marked("old", ""), marked("new", "")}, "shows none"},
		"another site":              {owned, nil, "shows none"},
		"another with the same ids": {owned, []plugins.Instance{marked("old", "x"), marked("new", "y")}, "shows none"},
		"an older copy":             {owned, []plugins.Instance{marked("old", "a")}, "such as new,"},
		"a copy from a past tenure": {owned, []plugins.Instance{marked("old", "a"), marked("new", "y")}, "such as new,"},
		"only a release is owed":    {onlyLeaving, nil, "shows none"},
		"nothing is allocated":      {allocation{}, nil, ""},
	} {
		err := c.owned.checkShownIn(c.listed)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v; want %q", name, err, c.refusal)
		}
	}
}
