// Package applyfile reads the files that apply and deploy take: muster's own
// declarations, Juju bundles, and overlays of either.
package applyfile

import (
	"cmp"
	stderrors "errors"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// File is a file with its overlays merged in.
type File struct {
	declaration.Declaration
	// Model is the [controller:]model that the file is for, or "" for any.
	Model string
	// Incomplete, unless nil, is a sign that part of a file is missing. What is
	// left can be added, but nothing may be removed because of it.
	Incomplete error
	// HasMachines tells an empty section of machines from none.
	HasMachines bool
	// Ignored describes the parts of the file that muster does not use, for warnings.
	Ignored []string
	// Bundle is nil unless the file's applications are to be deployed.
	Bundle *Bundle
}

// fields are the values of one mapping, by key.
type fields map[string]yamlfile.Node

var (
	topKeys = []string{"model", "controllers", "machines", "default-base", "series", "applications", "services"}
	// bundleKeys are the rest of what a bundle is known to have.
	bundleKeys = []string{"relations", "saas", "name", "description", "type", "bundle", "tags", "variables", "docs", "source", "issues", "website"}
)

// reader gathers the layers of a declaration.
type reader struct {
	top          fields
	applications map[string]fields
	isBundle     bool
	// deploys means that the applications are read in full, and labels that the machines are apply's.
	deploys, labels bool
	// history has each application's entry in every layer since it was last taken away.
	history   map[string][]yamlfile.Entry
	relations []relation
	saas      []string
	// ignored lists, for each sort of thing, where it was found.
	ignored map[string][]string
	// unplaced counts, by application, the units that are on none of the file's machines.
	unplaced map[string]int
	// incomplete is the first sign that part of a file is missing.
	incomplete error
}

// Read combines a file with its overlays. An overlay's keys replace the
// file's, except that applications are merged key by key.
func Read(file yamlfile.Node, overlays ...yamlfile.Node) (File, error) {
	return combine(append([]yamlfile.Node{file}, overlays...), true)
}

// combine reads for apply if labels is set, and otherwise for deploy.
func combine(layers []yamlfile.Node, labels bool) (File, error) {
	file, overlays := layers[0], layers[1:]
	r := reader{
		top: fields{}, applications: map[string]fields{}, ignored: map[string][]string{}, unplaced: map[string]int{},
		history: map[string][]yamlfile.Entry{}, deploys: !labels || saysDeploy(layers), labels: labels,
	}
	for i, layer := range layers {
		if err := r.addLayer(layer); err != nil {
			return File{}, err
		}
		r.checkEnd(layer, i > 0)
	}
	for _, overlay := range overlays {
		if overlay.IsNull() {
			r.ignore("overlays that are empty", overlay.File())
			r.noteIncomplete(overlay.Errorf(`this overlay is empty, and may have been cut short; if it is meant to change nothing, write "{}"`))
		}
	}
	var result File
	machines, hasMachines := r.top["machines"]
	if result.HasMachines = hasMachines; hasMachines && machines.IsNull() && labels {
		return File{}, machines.Errorf(`"machines" has nothing under it, so the file may have been cut short; an empty fleet is written "machines: {}"`)
	}
	if node, given := r.top["controllers"]; given {
		var err error
		if result.Controllers, err = node.Int(); err != nil {
			return File{}, err
		}
		if n := result.Controllers; n < 1 || n != domain.VotersFor(n) {
			return File{}, node.Errorf("the number of controllers must be odd, and from 1 to %d", domain.MaxVoters)
		}
	}
	if node, given := r.top["model"]; given {
		var err error
		if result.Model, err = readModel(node); err != nil {
			return File{}, err
		}
	}
	defaultBase, err := readBase(r.top["default-base"], r.top["series"], noBase)
	if err != nil {
		return File{}, err
	}
	if result.Machines, err = r.groups(machines, defaultBase, false); err != nil {
		return File{}, err
	}
	if r.deploys {
		result.Bundle, err = r.bundle(file, result.Machines, defaultBase)
	} else {
		err = r.placeAll(result.Machines, defaultBase)
	}
	switch {
	case err != nil:
		return File{}, err
	case r.deploys && labels:
		result.Bundle.declareContainers(result.Machines)
	case !r.deploys && !result.HasMachines && result.Controllers == 0:
		return File{}, file.Errorf("%s", r.whyEmpty())
	}
	for _, what := range slices.Sorted(maps.Keys(r.ignored)) {
		slices.SortFunc(r.ignored[what], compareLabels)
		result.Ignored = append(result.Ignored, what+": "+strings.Join(slices.Compact(r.ignored[what]), ", "))
	}
	result.Incomplete = r.incomplete
	return result, nil
}

func readModel(node yamlfile.Node) (string, error) {
	text, err := node.Text()
	if err != nil {
		return "", err
	}
	text = strings.TrimSpace(text)
	if err := domain.CheckModelName(text[strings.LastIndexAny(text, ":/")+1:]); err != nil {
		return "", node.Errorf("%w", err)
	}
	return text, nil
}

func (r *reader) ignore(what, where string) { r.ignored[what] = append(r.ignored[what], where) }

func holdsApplications(e yamlfile.Entry) bool { return e.Key == "applications" || e.Key == "services" }

func (r *reader) addLayer(layer yamlfile.Node) error {
	entries, err := layer.Map()
	if err != nil {
		return err
	}
	r.isBundle = r.isBundle || slices.ContainsFunc(entries, holdsApplications)
	own := fields{}
	for _, entry := range entries {
		if entry.Key == "machines" || holdsApplications(entry) {
			r.checkFilled(entry.Key, entry.Value)
		}
		_, misspelled := suggest.Closest(entry.Key, topKeys)
		switch {
		case holdsApplications(entry):
			err = stderrors.Join(err, r.mergeApplications(entry.Value))
		case isDeployKey(entry), r.deploys && slices.Contains(bundleKeys, entry.Key):
		case slices.Contains(topKeys, entry.Key):
			own[entry.Key] = entry.Value
		// Bundles keep their anchors under keys of their own choosing.
		case slices.Contains(bundleKeys, entry.Key), strings.HasPrefix(entry.Key, "x-"), r.isBundle && !misspelled:
			r.ignore("keys", entry.Key)
		default:
			return entry.Errorf("unknown key %.64q%s", entry.Key, suggest.Hint(entry.Key, topKeys))
		}
	}
	r.top.override(own, "default-base")
	if r.deploys && err == nil {
		return r.addRelations(entries)
	}
	return err
}

// override copies an overlay's fields. A base and a series replace each other,
// and an empty value replaces nothing.
func (f fields) override(overlay fields, baseKey string) {
	if !overlay[baseKey].IsNull() || !overlay["series"].IsNull() {
		delete(f, baseKey)
		delete(f, "series")
	}
	for key, value := range overlay {
		if _, present := f[key]; !present || !value.IsNull() {
			f[key] = value
		}
	}
}

// compareLabels puts numbers first and in numeric order, so that the machines
// of a bundle get their own numbers in an empty model.
func compareLabels(a, b string) int {
	rank := func(label string) int {
		if strings.Trim(label, "0123456789") == "" {
			return len(label)
		}
		return yamlfile.MaxSize
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}
