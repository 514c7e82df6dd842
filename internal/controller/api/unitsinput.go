package api

import (
	"cmp"
	"regexp"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// This file checks the form and the size of what agents say of their units. The
// store checks it against the records, and applies the limits on what a hook may keep.

const (
	// MaxUnitRequest bounds the requests that carry a report or a commit. It is well beyond
	// domain.MaxUnitChange, so that a change which is too large is refused as not valid, which fails the hook.
	MaxUnitRequest = 40 << 20
	// maxUnitFacts bounds the parts that go whole into the unit's record, which status and every stream read.
	maxUnitFacts = 256 << 10
)

var incarnationPattern = regexp.MustCompile(`^[[:graph:]]{1,64}$`)

func checkIncarnation(incarnation domain.Incarnation) error {
	if !incarnationPattern.MatchString(string(incarnation)) {
		return domain.NotValidf("an incarnation has from 1 to 64 printable characters")
	}
	return nil
}

func decodeUnitReport(content []byte) (report domain.UnitReport, _ error) {
	if err := decodeUnitChange(content, &report); err != nil {
		return report, err
	}
	if report.Number.Sequence == 0 {
		return report, domain.NotValidf("a report needs a number")
	}
	// An obstacle may be what keeps the unit from having an incarnation.
	if report.Incarnation != "" || report.Obstacle == "" {
		if err := checkIncarnation(report.Incarnation); err != nil {
			return report, err
		}
	}
	return report, cmp.Or(checkUnitFacts(report.Running, report.Obstacle, report.Changes.Ports),
		checkRelationEvents(report.Running, nil), checkRelationChanges(report.Changes.Relations))
}

func decodeHookCommit(content []byte) (commit domain.HookCommit, _ error) {
	if err := decodeUnitChange(content, &commit); err != nil {
		return commit, err
	}
	if commit.Number == 0 {
		return commit, domain.NotValidf("a hook's outcome needs a number")
	}
	return commit, cmp.Or(checkIncarnation(commit.Incarnation),
		checkUnitFacts(commit.Ran, commit.Progress, commit.Failure, commit.Resolved, commit.Changes.Ports),
		checkRelationEvents(commit.Ran, commit.Failure), checkRelationChanges(commit.Changes.Relations))
}

func decodeUnitChange(content []byte, into any) error {
	if len(content) <= domain.MaxUnitChange {
		if err := storedjson.Unmarshal(content, into); err != nil {
			return invalid(err)
		}
		// It goes into the log as it is encoded here, which may escape more than the sender did.
		var err error
		if content, err = storedjson.Marshal(into); err != nil {
			return invalid(err)
		}
	}
	return domain.CheckUnitChangeSize(content)
}

func checkUnitFacts(facts ...any) error {
	encoded, err := storedjson.Marshal(facts)
	if len(encoded) > maxUnitFacts {
		return domain.NotValidf("the unit's progress, failure and ports take %d bytes as JSON, and the limit is %d", len(encoded), maxUnitFacts)
	}
	return invalid(err)
}
