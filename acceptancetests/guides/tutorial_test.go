package guides

import (
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestTutorial(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Setenv("DOCS", inCheckout(t, "docs"))
	transcript := s.MustShell(t, "exec 2>&1\nln -s \"$DOCS\" docs\n"+script(t, "tutorial.md", "")).Stdout
	saysInOrder(t, transcript,
		`adding machines: 1, 2`, `\n0 .* a +has-vote.*\n1 .*has-vote.*\n2 .*has-vote`, `maintaining machines: 0, 1, 2`,
		`machine 3: started`,
		`Message\n1 .*has-vote.*\n2 .*has-vote.*\n3 .*\n4 .*has-vote`,
		`\nshop +tutorial`, `Message\n(\d +started.*\n){2}`,
		`\nhello/0\*? +active +idle +0 .*8420/tcp.*\nhello/1\*? +active +idle +3 `, `\nHello from hello/0\n`, `\nAhoy from hello/0\n`,
		`hello:website +balancer:backend +http`, `\nAhoy from hello/0\nAhoy from hello/1\n`,
		`Message\n([012] +started.*\n){2}`,
		`hello from machine \d`, `hello from machine \d`, `admin .*(?i)enable-?ha`)
	if left := s.Instances(); len(left) > 0 {
		t.Errorf("the tutorial leaves %v", left)
	}
	s.WaitForNoProcesses(t)
}
