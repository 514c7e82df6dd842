package remotecmd

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestARollingCommandIsNotRunWithoutInputThatIsYetToCome(t *testing.T) {
	rolling := rollingFlags(&cobra.Command{})
	rolling.enabled = true
	if _, err := rolling.request(&musterv1.ExecRequest{Command: &musterv1.ShellCommand{InputFollows: true}}); err == nil || !strings.Contains(err.Error(), "--stdin=false") {
		t.Fatalf("got %v", err)
	}
}
