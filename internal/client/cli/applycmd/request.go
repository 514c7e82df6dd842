package applycmd

import (
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

func parseMappings(mappings []string, into *musterv1.ApplyRequest) error {
	into.Adopt = map[string]string{}
	for _, mapping := range mappings {
		label, id, _ := strings.Cut(mapping, "=")
		label, id = strings.TrimSpace(label), strings.TrimSpace(id)
		_, badID := domain.ParseMachineID(id)
		switch earlier, repeated := into.Adopt[id]; {
		case strings.TrimSpace(mapping) == "existing":
			into.AdoptByNumber = true
		case label == "" || badID != nil:
			return command.Usagef(`bad --map-machines %q: want "existing" or label=id, such as web=3`, mapping)
		case repeated && earlier != label:
			return command.Usagef("--map-machines gives machine %s two labels, %q and %q", id, earlier, label)
		default:
			into.Adopt[id] = label
		}
	}
	return nil
}

func wireGroup(group declaration.Group) *musterv1.MachineGroup {
	return &musterv1.MachineGroup{
		Label: group.Label, Count: int32(group.Count), Base: constraints.FormatBase(group.Base),
		Constraints: group.Constraints.String(), Placement: group.Placement.String(), Containers: lists.Map(group.Containers, wireGroup),
	}
}
