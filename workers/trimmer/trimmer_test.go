package trimmer

import (
	"fmt"
	"slices"
	"testing"
)

func TestOnlyPagesThatEqualTheBinaryAreDropped(t *testing.T) {
	entry := func(start int, access, path string, written, swapped int) string {
		return fmt.Sprintf("%08x-%08x %s 00000000 fe:00 12    %s\nAnonymous:  %d kB\nSwap:  %d kB\nVmFlags: rd\n", start, start+0x1000, access, path, written, swapped)
	}
	const path = "/var/lib/my muster/musterd"
	smaps := entry(0x1000, "r-xp", path, 0, 0) + entry(0x2000, "r--p", path, 0, 0) +
		entry(0x3000, "r--p", path, 40, 0) + entry(0x4000, "r--p", path, 0, 4) + entry(0x5000, "rw-p", path, 0, 0) +
		entry(0x6000, "r--s", path+".raft", 0, 0) + entry(0x7000, "r--p", "", 0, 0)
	if got, want := unchanged(smaps, path), []mapping{{0x1000, 0x2000}, {0x2000, 0x3000}}; !slices.Equal(got, want) {
		t.Errorf("got %x; want %x", got, want)
	}
}

func TestAProgramRunsOnAfterItIsTrimmed(t *testing.T) {
	if err := trim(); err != nil {
		t.Fatal(err)
	}
}
