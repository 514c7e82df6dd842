package bundlecmd

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// side names where something is missing.
type side string

const fromBundle, fromModel side = "bundle", "model"

// sides is a value that differs.
type sides[T any] struct {
	Bundle T `yaml:"bundle"`
	Model  T `yaml:"model"`
}

func differ[T comparable](bundle, model T) *sides[T] {
	if bundle == model {
		return nil
	}
	return &sides[T]{bundle, model}
}

// differIfGiven is for what a bundle may leave open.
func differIfGiven(bundle, model string) *sides[string] { return differ(cmp.Or(bundle, model), model) }

// differByKey returns nil if nothing differs.
func differByKey[T any](bundle, model map[string]T) (differences map[string]sides[T]) {
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(bundle)), maps.Keys(model)) {
		if !reflect.DeepEqual(bundle[key], model[key]) {
			if differences == nil {
				differences = map[string]sides[T]{}
			}
			differences[key] = sides[T]{bundle[key], model[key]}
		}
	}
	return differences
}

// difference has Juju's keys, with base in place of series, and with bindings and trust.
type difference struct {
	Applications map[string]applicationDifference `yaml:"applications,omitempty"`
	Machines     map[string]machineDifference     `yaml:"machines,omitempty"`
	Relations    relationsDifference              `yaml:"relations,omitempty"`
}

type applicationDifference struct {
	Missing     side                            `yaml:"missing,omitempty"`
	Charm       *sides[string]                  `yaml:"charm,omitempty"`
	Base        *sides[string]                  `yaml:"base,omitempty"`
	Channel     *sides[string]                  `yaml:"channel,omitempty"`
	Revision    *sides[int]                     `yaml:"revision,omitempty"`
	Units       *sides[int]                     `yaml:"num_units,omitempty"`
	Expose      *sides[bool]                    `yaml:"expose,omitempty"`
	Exposed     map[string]sides[*exposureView] `yaml:"exposed_endpoints,omitempty"`
	Options     map[string]sides[any]           `yaml:"options,omitempty"`
	Annotations map[string]sides[string]        `yaml:"annotations,omitempty"`
	Constraints *sides[string]                  `yaml:"constraints,omitempty"`
	Bindings    map[string]sides[string]        `yaml:"bindings,omitempty"`
	Trust       *sides[bool]                    `yaml:"trust,omitempty"`
}

type machineDifference struct {
	Missing side           `yaml:"missing,omitempty"`
	Base    *sides[string] `yaml:"base,omitempty"`
}

type relationsDifference struct {
	BundleAdditions [][]string `yaml:"bundle-additions,omitempty"`
	ModelAdditions  [][]string `yaml:"model-additions,omitempty"`
}

// comparison is one run of diff-bundle.
type comparison struct {
	file  applyfile.File
	model *musterv1.ExportBundleResponse
	// mapped has only what --map-machines says.
	mapped      *musterv1.ApplyRequest
	annotations bool
}

func (c comparison) run() difference {
	applications := map[string]applicationDifference{}
	for _, wanted := range c.file.Bundle.Applications {
		applications[string(wanted.Name)] = applicationDifference{Missing: fromModel}
	}
	for _, exported := range c.model.GetApplications() {
		name := exported.GetApplication().GetName()
		applications[name] = applicationDifference{Missing: fromBundle}
		if wanted, found := c.file.Bundle.Find(domain.ApplicationName(name)); found {
			applications[name] = c.application(wanted, exported)
		}
	}
	maps.DeleteFunc(applications, func(_ string, d applicationDifference) bool { return reflect.ValueOf(d).IsZero() })
	return difference{Applications: applications, Machines: c.machines(), Relations: c.relations()}
}

func (c comparison) application(wanted declaration.Application, exported *musterv1.ExportedApplication) applicationDifference {
	has := exported.GetApplication()
	source := has.GetCharm()
	d := applicationDifference{
		Base: differIfGiven(constraints.FormatBase(wanted.Base), has.GetBase()), Units: differ(wanted.Units, int(has.GetUnits())),
		Expose: differ(len(wanted.Exposed) > 0, len(has.GetExposed()) > 0), Exposed: differByKey(exposures(wireApplication(wanted)), exposures(has)),
		Options: differOptions(wanted, exported), Constraints: differ(wanted.Constraints.String(), has.GetConstraints()), Trust: differ(wanted.Trust, has.GetTrust()),
	}
	switch {
	case string(wanted.Charm.SHA256) != source.GetSha256() || wanted.Charm.Name != source.GetName():
		d.Charm = &sides[string]{
			cmp.Or(wanted.Charm.Name, c.file.Bundle.Local[wanted.Name].Charm, applyfile.DigestPrefix+string(wanted.Charm.SHA256)),
			cmp.Or(source.GetName(), exported.GetCharmUrl()),
		}
	case wanted.Charm.Revision != nil:
		d.Revision = differ(*wanted.Charm.Revision, int(source.GetRevision()))
	}
	if !wanted.Charm.AllowsChannel(source.GetChannel()) {
		d.Channel = differ(wanted.Charm.Channel, source.GetChannel())
	}
	// The model has the default space in place of a default binding that the bundle leaves open.
	bound, present := domain.Bindings{"": has.GetBindings()[""]}, domain.Bindings(has.GetBindings())
	maps.Copy(bound, wanted.Bindings)
	d.Bindings = differByKey(bound, present)
	maps.DeleteFunc(d.Bindings, func(endpoint string, _ sides[string]) bool {
		return strings.EqualFold(cmp.Or(bound.SpaceOf(endpoint), unboundSpace), cmp.Or(present.SpaceOf(endpoint), unboundSpace))
	})
	if len(d.Bindings) == 0 {
		d.Bindings = nil
	}
	if c.annotations {
		d.Annotations = differByKey(without(wanted.Annotations, exported.GetHiddenAnnotations()), has.GetAnnotations())
	}
	return d
}

// unboundSpace is Juju's name for no space in particular.
const unboundSpace = "alpha"

func without(values map[string]string, keys []string) map[string]string {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(key, _ string) bool { return slices.Contains(keys, key) })
	return values
}

func exposures(a *musterv1.BundleApplication) map[string]*exposureView {
	views := map[string]*exposureView{}
	for endpoint, view := range viewExposure(a) {
		if len(view.Spaces)+len(view.CIDRs) == 0 {
			view.CIDRs = []string{"0.0.0.0/0", "::/0"}
		}
		views[endpoint] = &view
	}
	return views
}

// differOptions shows null for the side that does not set an option.
func differOptions(wanted declaration.Application, exported *musterv1.ExportedApplication) map[string]sides[any] {
	options := charm.Options{}
	for name, kind := range exported.GetOptionTypes() {
		options[name] = charm.Option{Type: charm.OptionType(kind)}
	}
	typed := func(written map[string]string) map[string]any {
		values := map[string]any{}
		for name, text := range written {
			// What the charm would refuse is shown as it is written.
			values[name] = text
			option, known := options[name]
			if read, err := declaration.ReadOptions(charm.Config{name: text}, options); known && err == nil {
				if canonical, err := option.Type.Canonical(read[name]); err == nil {
					values[name] = option.Type.Typed(canonical)
				}
			}
		}
		return values
	}
	return differByKey(typed(without(wanted.Options, exported.GetHiddenOptions())), typed(exported.GetApplication().GetOptions()))
}

// hosts matches the bundle's machines with the model's: as they are mapped, else by their units as deploy does, else by id as Juju does.
func (c comparison) hosts() (declaration.Hosts, declaration.Sites) {
	sites, names, known := declaration.Sites{}, map[domain.MachineID]string{}, declaration.Hosts{}
	for _, machine := range c.model.GetMachines() {
		names[domain.MachineID(machine.GetId())] = machine.GetName()
	}
	for _, exported := range c.model.GetApplications() {
		name := domain.ApplicationName(exported.GetApplication().GetName())
		sites[name] = lists.Map(exported.GetUnitMachines(), func(id string) domain.MachineID { return domain.MachineID(id) })
	}
	for id, label := range c.mapped.GetAdopt() {
		known[label] = append(known[label], domain.MachineID(id))
	}
	byID := func(hosts declaration.Hosts) declaration.Hosts {
		taken := slices.Concat(slices.Collect(maps.Values(hosts))...)
		for _, group := range c.file.Machines {
			id := domain.MachineID(group.Label)
			if _, exists := names[id]; exists && len(hosts[group.Label]) == 0 && !slices.Contains(taken, id) {
				hosts[group.Label] = []domain.MachineID{id}
			}
		}
		return hosts
	}
	if c.mapped.GetAdoptByNumber() {
		known = byID(known)
	}
	return byID(c.file.Bundle.Locate(known, sites, names)), sites
}

func (c comparison) machines() map[string]machineDifference {
	differences := map[string]machineDifference{}
	hosts, sites := c.hosts()
	for _, machine := range c.model.GetMachines() {
		differences[machine.GetId()] = machineDifference{Missing: fromBundle}
	}
	// The bundle also accounts for the machines of the units that it puts on new ones. Its placements have been checked.
	seats, _ := c.file.Bundle.Seat(hosts, sites)
	for _, seat := range slices.Concat(slices.Collect(maps.Values(seats))...) {
		if seat.Target.Machine == "" {
			delete(differences, string(cmp.Or(seat.Machine.Host(), seat.Machine)))
		}
	}
	var missing []string
	for _, group := range c.file.Machines {
		machine, found := lists.Find(c.model.GetMachines(), func(m *musterv1.ExportedMachine) bool {
			return slices.Contains(hosts[group.Label], domain.MachineID(m.GetId()))
		})
		if !found {
			missing = append(missing, group.Label)
			continue
		}
		delete(differences, machine.GetId())
		if base := differIfGiven(constraints.FormatBase(group.Base), machine.GetBase()); base != nil && base.Model != "" {
			differences[machine.GetId()] = machineDifference{Base: base}
		}
	}
	for _, label := range missing {
		differences[label] = machineDifference{Missing: fromModel}
	}
	return differences
}

// relations lets an endpoint that the bundle leaves out stand for any.
func (c comparison) relations() (d relationsDifference) {
	means := func(wanted domain.EndpointRef, has string) bool {
		return has == wanted.String() || wanted.Name == "" && strings.HasPrefix(has, string(wanted.Application)+":")
	}
	matched := map[*musterv1.BundleRelation]bool{}
	for _, ends := range c.file.Bundle.Relations {
		relation, found := lists.Find(c.model.GetRelations(), func(r *musterv1.BundleRelation) bool {
			has := r.GetEndpoints()
			return means(ends[0], has[0]) && means(ends[1], has[1]) || means(ends[0], has[1]) && means(ends[1], has[0])
		})
		if matched[relation] = true; !found {
			d.BundleAdditions = append(d.BundleAdditions, slices.Sorted(slices.Values(lists.Map(ends[:], domain.EndpointRef.String))))
		}
	}
	for _, relation := range c.model.GetRelations() {
		if !matched[relation] {
			d.ModelAdditions = append(d.ModelAdditions, slices.Sorted(slices.Values(relation.GetEndpoints())))
		}
	}
	slices.SortFunc(d.BundleAdditions, slices.Compare)
	slices.SortFunc(d.ModelAdditions, slices.Compare)
	return d
}
