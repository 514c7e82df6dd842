package maas

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// query is the part of a spec that MAAS can filter its Ready nodes by. The answer
// has every node that matches the spec, and may have others.
type query struct {
	pool, zone  string
	constraints plugins.Constraints
	// skip, if set, are further filters that leave out known nodes, and perhaps
	// others. The answer then shows what is free, but not what is not.
	skip url.Values
}

// everyReadyNode is the query that a large MAAS takes most of a minute to answer.
var everyReadyNode = query{}

func queryFor(spec plugins.Spec) query {
	c := spec.Constraints
	// Excluded spaces stay out: to MAAS, an interface with no address is in its space too.
	return query{pool: spec.Settings[settingPool], zone: spec.Placement.Zone, constraints: plugins.Constraints{
		Arch: c.Arch, Cores: c.Cores, MemMiB: c.MemMiB, RootDiskMiB: c.RootDiskMiB, RootDiskSource: c.RootDiskSource,
		VirtType: c.VirtType, Tags: c.Tags, Zones: c.Zones, Spaces: plugins.Filter{Include: c.Spaces.Include},
	}}
}

type queryKey string

func (q query) key() queryKey {
	return queryKey(fmt.Sprintf("%q %q %v %t", q.pool, q.zone, q.constraints, q.skip != nil))
}

// family is the query with only its pool and required tags. Queries of one family
// tend to return the same nodes, and those of two families different ones.
func (q query) family() query {
	return query{pool: q.pool, constraints: plugins.Constraints{Tags: plugins.Filter{Include: q.constraints.Tags.Include}}}
}

// supersets are queries whose answers hold all of this one's.
func (q query) supersets() []query { return []query{q, q.family(), {pool: q.pool}, everyReadyNode} }

func (q query) outside(zones []string) query {
	q.constraints.Zones.Exclude = slices.Concat(q.constraints.Zones.Exclude, zones)
	return q
}

// skipping leaves out nodes that do not suit a spec, if a request has room to say so.
func (q query) skipping(misses []api.Node, spec plugins.Spec) (_ query, fits bool) {
	// So many fit well within nginx's 8 KB for a request's line.
	const mostIDs = 400
	q.skip = url.Values{}
	for _, node := range misses {
		key, value := "not_id", string(node.ID)
		if len(misses) > mostIDs {
			key, value = excludingFilter(node, spec)
		}
		if !slices.Contains(q.skip[key], value) {
			q.skip.Add(key, value)
		}
	}
	return q, len(q.skip["not_id"]) <= mostIDs
}

// excludingFilter returns a filter that leaves out an unsuitable node, with others like it if it can.
func excludingFilter(node api.Node, spec plugins.Spec) (key, value string) {
	for _, space := range spec.Constraints.Spaces.Exclude {
		if literal(space) && inSpace(node, space) {
			return "not_subnets", "space:" + space
		}
	}
	if node.Architecture != "" && !slices.Contains(spec.Arches, debianArch(node.Architecture)) {
		return "not_arch", node.Architecture
	}
	return "not_id", string(node.ID)
}

// selects returns a test for nodes that the answer is sure to have, if they are Ready and none is skipped.
func (q query) selects() func(api.Node) bool {
	wanted := nodeRequirements(plugins.Spec{
		Constraints: q.constraints, Placement: plugins.Placement{Zone: q.zone}, Settings: map[string]string{settingPool: q.pool},
	})
	return func(node api.Node) bool {
		unmet := func(r requirement[api.Node]) bool { return !r.implied && !r.met(node) }
		return !slices.ContainsFunc(wanted, unmet)
	}
}

func (q query) permits(zone string) bool {
	return (q.zone == "" || q.zone == zone) && providerutil.ZoneAllowed(q.constraints.Zones, zone)
}

var plainName = regexp.MustCompile(`^[A-Za-z][\w-]*$`)

// literal says that MAAS takes a name as a name within its interfaces and storage
// filters, and not as an id, an operator or a keyword.
func literal(name string) bool {
	return plainName.MatchString(name) && !strings.HasPrefix(name, "not_") && name != "partition"
}

// filter is the query less its zones and virt-type. MAAS 3.3 to 3.7 all know these keys.
func (q query) filter() url.Values {
	c := q.constraints
	filter := url.Values{
		"status": {"ready"}, "pool": ifSet(q.pool), "arch": ifSet(c.Arch), "tags": c.Tags.Include, "not_tags": c.Tags.Exclude,
	}
	if c.Cores > 0 {
		filter.Set("cpu_count", strconv.FormatUint(c.Cores, 10))
	}
	if c.MemMiB > 0 {
		filter.Set("mem", strconv.FormatUint(c.MemMiB, 10))
	}
	diskGB := strconv.FormatFloat(float64(c.RootDiskMiB)*mebibyte/gigabyte, 'f', -1, 64)
	diskGB, _, _ = strings.Cut(diskGB, ".")
	if tags := slices.DeleteFunc(storageTags(c), func(tag string) bool { return !literal(tag) }); len(tags) > 0 {
		filter.Set("storage", fmt.Sprintf("root:%s(%s)", diskGB, strings.Join(tags, ",")))
	} else if c.RootDiskMiB > 0 {
		filter.Set("storage", "root:"+diskGB)
	}
	var nics []string
	for i, space := range c.Spaces.Include {
		if literal(space) {
			nics = append(nics, fmt.Sprintf("nic%d:space=%s", i, space))
		}
	}
	filter["interfaces"] = ifSet(strings.Join(nics, ";"))
	maps.Copy(filter, q.skip)
	return filter
}

// filters returns the listings that make up the query's answer. Zones take two, since
// a VM that MAAS records in the default zone is in its host's.
func (r *reader) filters(ctx context.Context, q query) ([]url.Values, error) {
	filter, c := q.filter(), q.constraints
	zoned := q.zone != "" || len(c.Zones.Include)+len(c.Zones.Exclude) > 0
	if !zoned && c.VirtType != virtualMachine {
		return []url.Values{filter}, nil
	}
	hosts, err := r.vmHosts(ctx)
	if err != nil {
		return nil, err
	}
	misplaced := maps.Clone(filter)
	misplaced.Set("zone", api.DefaultZone)
	for _, host := range hosts {
		if c.VirtType == virtualMachine {
			filter.Add("pod", host.Name)
		}
		if q.permits(host.Zone.Name) && !q.permits(api.DefaultZone) {
			misplaced.Add("pod", host.Name)
		}
	}
	if !zoned {
		return []url.Values{filter}, nil
	}
	// MAAS refuses the whole listing if it names one zone that does not exist.
	zones, err := r.zones(ctx)
	if err != nil {
		return nil, err
	}
	filter["zone"] = slices.DeleteFunc(zones, func(zone string) bool { return !q.permits(zone) })
	var filters []url.Values
	if len(filter["zone"]) > 0 {
		filters = append(filters, filter)
	}
	if misplaced.Has("pod") {
		filters = append(filters, misplaced)
	}
	return filters, nil
}

// answer is what MAAS says to a query.
type answer struct {
	nodes []api.Node
	// noImage means that MAAS can deploy nothing of the query's architecture.
	noImage bool
}

func (r *reader) ask(ctx context.Context, q query) (answer, error) {
	filters, err := r.filters(ctx, q)
	if err != nil {
		return answer{}, err
	}
	var all answer
	for _, filter := range filters {
		nodes, err := r.listWithZones(ctx, filter)
		refusal := api.RefusalOf(err)
		noSpace := refusal.Status == http.StatusNotFound && strings.HasPrefix(refusal.Text, "No Space matches")
		switch {
		case noSpace, namesUnknown(refusal):
			all.noImage = refusal.Fields["arch"] != ""
		case err != nil:
			return answer{}, err
		}
		all.nodes = append(all.nodes, nodes...)
	}
	return all, nil
}

// namesUnknown says that a request named a tag, zone, pool or architecture that
// MAAS lacks. It may turn up later.
func namesUnknown(refusal api.Refusal) bool {
	return slices.ContainsFunc([]string{"tags", "zone", "pool", "arch"}, func(field string) bool { return refusal.Fields[field] != "" })
}

// ifSet returns the values of a filter or form field that is left out when empty.
func ifSet(name string) []string {
	if name == "" {
		return nil
	}
	return []string{name}
}
