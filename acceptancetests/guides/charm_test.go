package guides

import (
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestWritingACharm(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "writing")
	saysInOrder(t, c.MustShell(t, "exec 2>&1\n"+script(t, "how-to/write-a-charm.md", "")).Stdout,
		`motd/0: active.*Good morning`, `motd/0: active.*Mind the gap`, `board/0: active.*messages: 1`, `text: Mind the gap`,
		`found: ['"]motd/0: Mind the gap`, `source:\d`, `application board: removed`)
}
