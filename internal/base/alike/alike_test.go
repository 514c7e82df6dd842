package alike_test

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/base/alike"
)

func TestList(t *testing.T) {
	for names, want := range map[string]string{
		"0 1 2 3 5 6 9 10 11":             "0-3, 5, 6, 9-11",
		"web/8 web/9 web/10 db/11":        "web/8-10, db/11",
		"1/lxd/0 1/lxd/1 1/lxd/2 2/lxd/3": "1/lxd/0-2, 2/lxd/3",
		"n08 n09 n10 able able able":      "n08, n09, n10, able, able, able",
	} {
		if got := alike.List(strings.Fields(names)); got != want {
			t.Errorf("%s became %q, want %q", names, got, want)
		}
	}
}

func TestListCountsTheNamesThatItLeavesOut(t *testing.T) {
	names := strings.Fields(strings.Repeat("able ", 20) + "1 2 3 4 5")
	if got := alike.List(names); !strings.HasSuffix(got, "able and 5 more") {
		t.Errorf("got %q", got)
	}
}

func TestGistKeepsWhatTellsCausesApart(t *testing.T) {
	first := alike.Gist(`node-a: no disk after 2m5s; run "retry 3" at 10:00:01`, "3", "node-a")
	if second := alike.Gist(`node-b: no disk after 9s; run "retry 4" at 10:02:00`, "4", "node-b"); first != second {
		t.Errorf("%q differs from %q", first, second)
	}
	if alike.Gist("no node has cores=4", "4") == alike.Gist("no node has cores=8", "8") {
		t.Error("different constraints have one gist")
	}
}
