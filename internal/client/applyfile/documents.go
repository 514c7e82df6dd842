package applyfile

import (
	"slices"

	"github.com/muster-ha/muster/internal/base/yamlfile"
)

// ReadFiles reads a file and then its overlays. Each further YAML document in a
// bundle or an overlay is one more overlay, as "juju export-bundle" writes them.
func ReadFiles(path string, overlays ...string) (File, error) { return readFiles(path, overlays, true) }

// ReadBundle is ReadFiles for deploy. Its result always has a Bundle.
func ReadBundle(path string, overlays ...string) (File, error) {
	return readFiles(path, overlays, false)
}

func readFiles(path string, overlays []string, labels bool) (File, error) {
	layers, err := yamlfile.ReadAll(path)
	if err != nil {
		return File{}, err
	}
	// Of two declarations that were joined into one file, only the second would
	// count, and --prune would remove the machines of the first.
	if top, err := layers[0].Map(); err == nil && len(layers) > 1 && !slices.ContainsFunc(top, holdsApplications) {
		return File{}, layers[1].Errorf("this is a second YAML document, which only a Juju bundle may have; " +
			"join the two, or put this one in a file of its own for --overlay")
	}
	for _, overlay := range overlays {
		documents, err := yamlfile.ReadAll(overlay)
		if err != nil {
			return File{}, err
		}
		layers = append(layers, documents...)
	}
	return combine(layers, labels)
}
