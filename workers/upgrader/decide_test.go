package upgrader

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/trial"
)

func TestEachRoundGetsOneVerdict(t *testing.T) {
	digest := domain.Digest(strings.Repeat("a", 64))
	order := &musterv1.AgentUpgrade{Version: "2.0.0", Round: 4, Agents: map[string]string{"arm64": string(digest), "amd64": strings.Repeat("b", 64)}}
	for name, test := range map[string]struct {
		order         *musterv1.AgentUpgrade
		running, arch string
		last          trial.Record
		tries         int
		failure       string
	}{
		"no order":           {running: "1.0.0", arch: "arm64"},
		"done, not reported": {order: order, running: "2.0.0", arch: "arm64", last: trial.Record{Round: 4, SHA256: digest, Tries: 1}},
		"a first try":        {order: order, running: "1.0.0", arch: "arm64", tries: 1},
		"after a power cut":  {order: order, running: "1.0.0", arch: "arm64", last: trial.Record{Round: 4, SHA256: digest, Tries: 2}, tries: 3},
		"too many of them":   {order: order, running: "1.0.0", arch: "arm64", last: trial.Record{Round: 4, SHA256: digest, Tries: 3}, failure: "each of 3"},
		"a failure":          {order: order, running: "1.0.0", arch: "arm64", last: trial.Record{Round: 4, SHA256: digest, Failure: "crash"}, failure: "crash"},
		"asked again":        {order: order, running: "1.0.0", arch: "arm64", last: trial.Record{Round: 3, SHA256: digest, Failure: "crash"}, tries: 1},
		"no agent":           {order: order, running: "1.0.0", arch: "s390x", failure: "for s390x"},
	} {
		got, failure := next(test.order, test.running, test.arch, test.last)
		if got.Tries != test.tries || got.Tries > 0 && got.SHA256 != digest || !strings.Contains(failure, test.failure) || (failure == "") != (test.failure == "") {
			t.Errorf("%s: got %+v, %q", name, got, failure)
		}
	}
}
