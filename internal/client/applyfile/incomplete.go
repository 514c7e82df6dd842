package applyfile

import (
	"cmp"

	"github.com/muster-ha/muster/internal/base/yamlfile"
)

// YAML has no end mark, so a file that a full disk, a broken download or a failed
// template has cut short often still parses. These checks find the signs of that.

func (r *reader) noteIncomplete(sign error) { r.incomplete = cmp.Or(r.incomplete, sign) }

// checkFilled notes a section that has a heading and nothing else.
func (r *reader) checkFilled(key string, section yamlfile.Node) {
	if section.IsNull() {
		r.noteIncomplete(section.Errorf(`%q has nothing under it, so the file may have been cut short; if there are none, write "%[1]s: {}"`, key))
	}
}

// checkEnd notes a file that stops where a value should come.
func (r *reader) checkEnd(layer yamlfile.Node, isOverlay bool) {
	path := layer.OpenEnd()
	dropsApplication := isOverlay && len(path) == 2 && holdsApplications(path[0])
	if len(path) > 0 && !dropsApplication {
		last := path[len(path)-1]
		r.noteIncomplete(last.Errorf(`the file ends with no value for %.64q, so it may have been cut short; if it is whole, write a value there, or "~" for none`, last.Key))
	}
}
