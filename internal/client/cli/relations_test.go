package cli_test

import (
	"strings"
	"testing"
)

func TestMistakesInRelationCommandsAreNamedBeforeAnyCall(t *testing.T) {
	for line, want := range map[string]string{
		"integrate web":                       "give two applications",
		"integrate web db: ":                  `"db:" is not an endpoint`,
		"integrate web db --timeout 1m":       "--timeout needs --wait",
		"integrate web db --via 10.0.0.0/8":   "no offers",
		"remove-relation":                     "give two applications",
		"remove-relation web":                 `"web" is not a relation's id`,
		"remove-relation 3 --no-wait":         "--no-wait needs --force",
		"expose web --to-cidrs 10.0.0.1":      "is not a subnet",
		"unexpose web --endpoints a,,b":       "empty name",
		"show-unit web/0 --related-unit db:0": "db:0",
	} {
		if status, _, stderr := run(t, strings.Fields(line)...); status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("muster %s: status %d, %q; want 2 and %q", line, status, stderr, want)
		}
	}
}
