package bundlecmd

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// ParseMappings reads --map-machines. Its machines are selectors until SelectMappings.
func ParseMappings(mappings []string, into *musterv1.ApplyRequest) error {
	into.Adopt = map[string]string{}
	for _, mapping := range mappings {
		label, id, _ := strings.Cut(mapping, "=")
		label, id = strings.TrimSpace(label), strings.TrimSpace(id)
		badID := command.Selectors(nil, []string{id})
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

// SelectMappings replaces each selector that ParseMappings read with its machines.
func SelectMappings(ctx context.Context, conn *command.Conn, request *musterv1.ApplyRequest) error {
	labels := map[string]string{}
	for _, text := range slices.Sorted(maps.Keys(request.GetAdopt())) {
		ids, err := conn.SelectMachines(ctx, []string{text})
		if err != nil {
			return err
		}
		for _, id := range ids {
			label := request.GetAdopt()[text]
			if earlier, repeated := labels[id]; repeated && earlier != label {
				return command.Usagef("--map-machines gives machine %s two labels, %q and %q", id, earlier, label)
			}
			labels[id] = label
		}
	}
	request.Adopt = labels
	return nil
}

// WireGroup is a group as the API takes it.
func WireGroup(group declaration.Group) *musterv1.MachineGroup {
	return &musterv1.MachineGroup{
		Label: group.Label, Count: int32(group.Count), Base: constraints.FormatBase(group.Base),
		Constraints: group.Constraints.String(), Placement: group.Placement.String(), Containers: lists.Map(group.Containers, WireGroup),
		Placements: lists.Map(group.Placements, placement.Directive.String), Counts: lists.Map(group.Counts, func(n int) int32 { return int32(n) }),
		OnePerZone: group.OnePerZone, Pool: group.Pool, UserData: group.UserData, RenamedFrom: group.RenamedFrom, Unlabelled: group.Unlabelled,
	}
}

// WireWorkloads is a file's applications and relations as the API takes them.
func WireWorkloads(w declaration.Workloads) ([]*musterv1.BundleApplication, []*musterv1.BundleRelation) {
	return lists.Map(w.Applications, wireApplication), lists.Map(w.Relations, func(ends [2]domain.EndpointRef) *musterv1.BundleRelation {
		return &musterv1.BundleRelation{Endpoints: lists.Map(ends[:], domain.EndpointRef.String)}
	})
}

func wireApplication(a declaration.Application) *musterv1.BundleApplication {
	wire := &musterv1.BundleApplication{
		Name: string(a.Name), Charm: &musterv1.CharmSource{Sha256: string(a.Charm.SHA256), Name: a.Charm.Name, Channel: a.Charm.Channel},
		Base: constraints.FormatBase(a.Base), Constraints: a.Constraints.String(), Units: int32(a.Units), To: lists.Map(a.To, declaration.Target.String),
		Options: a.Options, ResetOptions: a.Reset, Bindings: a.Bindings, Annotations: a.Annotations, Trust: a.Trust,
		Resources: map[string]*musterv1.ResourceSource{}, Storage: map[string]int32{}, Exposed: map[string]*musterv1.BundleExposure{},
	}
	if a.Charm.Revision != nil {
		wire.Charm.Revision = new(int32(*a.Charm.Revision))
	}
	for name, resource := range a.Resources {
		wire.Resources[name] = &musterv1.ResourceSource{Source: &musterv1.ResourceSource_Revision{Revision: int32(resource.Revision)}}
		if resource.SHA256 != "" {
			wire.Resources[name].Source = &musterv1.ResourceSource_Sha256{Sha256: string(resource.SHA256)}
		}
	}
	for name, count := range a.Storage {
		wire.Storage[name] = int32(count)
	}
	for endpoint, to := range a.Exposed {
		wire.Exposed[endpoint] = &musterv1.BundleExposure{Spaces: to.Spaces, Cidrs: to.CIDRs}
	}
	return wire
}
