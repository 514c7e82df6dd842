package quarantine

import (
	"fmt"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// mostNamed bounds the nodes in a wait reason.
const mostNamed = 5

// Wait says that quarantined nodes would have suited a machine, and how to use them again.
func Wait(nodes []domain.NodeName) string {
	names := lists.Map(nodes, domain.NodeName.String)
	if len(names) == 1 {
		return fmt.Sprintf("%s matches, but is quarantined. To use it again: muster unquarantine %[1]s", names[0])
	}
	arguments := strings.Join(names, " ")
	if len(names) > mostNamed {
		arguments = "NODE..."
	}
	return fmt.Sprintf("%s match, but are quarantined. To use them again: muster unquarantine %s", lists.Abridge(names, ", ", mostNamed), arguments)
}

// Outcome says what became of a node that muster has judged bad, and what to type.
func Outcome(name string, withheld bool) string {
	if withheld {
		return fmt.Sprintf("%s is not quarantined, because muster quarantines no more than a tenth of the nodes by itself. To keep it from being taken: muster quarantine %[1]s", name)
	}
	return fmt.Sprintf("%s is quarantined. To use it again: muster unquarantine %[1]s", name)
}
