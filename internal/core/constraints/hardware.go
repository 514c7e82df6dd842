package constraints

import (
	"fmt"
	"strings"

	"github.com/muster-ha/muster/plugins"
)

// FormatHardware returns the hardware string of status, such as
// "arch=amd64 cores=4 mem=8192M availability-zone=az1". It omits the unknown.
func FormatHardware(h plugins.Hardware) string {
	var terms []string
	text := func(key, value string) {
		if value != "" {
			terms = append(terms, key+"="+escapeSpaces(value))
		}
	}
	number := func(key string, n uint64, unit string) {
		if n != 0 {
			text(key, fmt.Sprintf("%d%s", n, unit))
		}
	}
	text(keyArch, h.Arch)
	number(keyCores, h.Cores, "")
	number(keyMem, h.MemMiB, "M")
	number(keyRootDisk, h.RootDiskMiB, "M")
	text(keyTags, strings.Join(h.Tags, ","))
	text("availability-zone", h.Zone)
	return strings.Join(terms, " ")
}
