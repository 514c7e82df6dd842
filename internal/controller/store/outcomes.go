package store

import (
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// EarlierOutcome returns the result or the refusal that a request has had already, if it
// is remembered. Only the command's kind matters. A caller needs it when preparing
// the command again would be costly, or would fail because the first has taken effect.
func EarlierOutcome[R any](r Reader, origin Origin, command Command[R]) (result R, found bool, _ error) {
	if origin.Request == "" {
		return result, false, nil
	}
	earlier, err := records[Outcome](r, `SELECT record FROM request WHERE user = ? AND id = ? AND kind = ?`, origin.User, origin.Request, KindOf(command))
	switch {
	case err != nil || len(earlier) == 0:
		return result, false, err
	case earlier[0].Refusal != nil:
		return result, true, earlier[0].Refusal
	}
	err = storedjson.Unmarshal(earlier[0].Result, &result)
	return result, true, err
}
