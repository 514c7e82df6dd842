package domain

import "github.com/muster-ha/muster/plugins"

// KeptBy reports whether a mark says that an operator has kept the attempt's
// instance. Where a provider stores no tenure, Keep on an adopted instance says
// only that it is adopted.
func (a Attempt) KeptBy(mark plugins.Mark) bool {
	standsInForTenure := a.Tenure != plugins.Acquired && mark.Tenure == plugins.Acquired
	return mark.Claim == a.Claim && mark.Keep && !standsInForTenure
}
