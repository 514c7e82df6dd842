package store

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/plugins"
)

func TestDeclaredTraitsAreStoredFromFormat2(t *testing.T) {
	// The fixture's cloud has the empty type, which implies no traits.
	description := plugins.Description{Traits: plugins.Traits{LocalProcesses: true}}
	for format, want := range map[int]bool{1: false, 2: true} {
		f := newFixture(t)
		f.pretendFormat(format)
		order := OrderUpgrade{Version: "2.0.0", Format: Format, Binaries: programs("2.0.0", "amd64"), Descriptions: []plugins.Description{description}}
		must(f, order)
		must(f, AddPlugin{Arch: "amd64", Description: description})
		clouds := read(f, Reader.Clouds)
		if got := clouds[0].Description.Traits.LocalProcesses; got != want {
			t.Errorf("at format %d the cloud has the trait: %t; want %t", format, got, want)
		}
		if got := strings.Contains(f.rows(), "Traits"); got != want {
			t.Errorf("at format %d a row has traits: %t; want %t", format, got, want)
		}
	}
}
