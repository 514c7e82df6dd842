package applycmd

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/yamlfile"
)

func TestTextStaysTextInAnExport(t *testing.T) {
	pieces := []string{"a", " ", "\t", "\n", "\r", ": ", "#", "---", "...", "'", `"`, `\`, "no", "null", "~", "010", "1e3", "é", "\u2028", "\u0085", "\ufeff", "\x1b", "*", "!", "|", "- "}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		label, want := rapid.SampledFrom([]string{"no", "null", "010", "1e3", "web"}).Draw(t, "label"), text.Draw(t, "text")
		written, err := writeFleet("m", &musterv1.ExportFleetResponse{Machines: []*musterv1.MachineGroup{{Label: label, Count: 1, Pool: want, UserData: want}}})
		if err != nil {
			t.Fatal(err)
		}
		root, err := yamlfile.Parse("fleet", written)
		top, _ := root.Fields("machines")
		groups, _ := top["machines"].Fields(label)
		group, _ := groups[label].Flat()
		if err != nil || group["pool"] != want || group["user-data"] != want {
			t.Fatalf("%q came back as %q, %v, from\n%s", want, group, err, written)
		}
	})
}
