package applyfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/plugins"
)

var noBase plugins.Base

func (r *reader) groups(section yamlfile.Node, defaultBase plugins.Base, areContainers bool) ([]declaration.Group, error) {
	entries, err := section.Map()
	if err != nil {
		return nil, err
	}
	groups := make([]declaration.Group, len(entries))
	for i, entry := range entries {
		if groups[i], err = r.group(entry, defaultBase); err != nil {
			return nil, err
		}
		if err := groups[i].Check(areContainers); err != nil {
			return nil, entry.Errorf("%w", err)
		}
	}
	if err := declaration.CheckRenames(groups); err != nil {
		return nil, section.Errorf("%w", err)
	}
	slices.SortFunc(groups, func(a, b declaration.Group) int { return compareLabels(a.Label, b.Label) })
	return groups, nil
}

func (r *reader) group(entry yamlfile.Entry, defaultBase plugins.Base) (declaration.Group, error) {
	group := declaration.Group{Label: entry.Key}
	given, err := entry.Value.Fields(groupKeys...)
	if err != nil {
		return group, err
	}
	if _, has := given["annotations"]; has {
		r.ignore("the annotations of machines", entry.Key)
	}
	if group.Base, group.Constraints, err = readShape(given, defaultBase); err != nil {
		return group, err
	}
	if err := cmp.Or(readPlaces(given, &group), readSettings(given, &group)); err != nil {
		return group, err
	}
	if containers, has := given["containers"]; has {
		r.checkFilled("containers", containers)
	}
	group.Containers, err = r.groups(given["containers"], group.Base, true)
	return group, err
}

// readShape reads what machines and applications have in common.
func readShape(given fields, defaultBase plugins.Base) (plugins.Base, constraints.Value, error) {
	base, baseErr := readBase(given["base"], given["series"], defaultBase)
	wanted, err := parsed(given["constraints"], func(text string) (constraints.Value, error) { return constraints.Parse(text) })
	return base, wanted, cmp.Or(baseErr, err)
}

func readBase(baseNode, seriesNode yamlfile.Node, defaultBase plugins.Base) (plugins.Base, error) {
	base, err := parsed(baseNode, constraints.ParseBase)
	if err != nil {
		return base, err
	}
	ofSeries, err := parsed(seriesNode, constraints.ParseSeries)
	if err == nil && base != noBase && ofSeries != noBase && base != ofSeries {
		err = seriesNode.Errorf("series %s is not base %s; give only one", constraints.SeriesOf(ofSeries), constraints.FormatBase(base))
	}
	return cmp.Or(base, ofSeries, defaultBase), err
}

// parsed reads a scalar, and puts its file and line before any error.
func parsed[T any](node yamlfile.Node, parse func(string) (T, error)) (value T, err error) {
	text, err := node.Text()
	if err != nil {
		return value, err
	}
	if value, err = parse(strings.TrimSpace(text)); err != nil {
		return value, node.Errorf("%w", err)
	}
	return value, nil
}
