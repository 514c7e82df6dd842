package api

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/config"
)

func TestURLsAreRedactedAtAnyDepth(t *testing.T) {
	const secret = "cannot reach https://user:password@mirror.example/token"
	quoting := func(text string) proto.Message {
		return &musterv1.ReadAuditLogResponse{
			More: true, Stale: &musterv1.Staleness{Reason: text},
			Entries: []*musterv1.AuditEntry{
				{Position: 1, Action: "plain"},
				{Refusal: text, Machines: []string{"0", text}, Details: map[string]string{"mirror": text, "other": "plain"}},
			},
		}
	}
	got, want := quoting(secret), quoting(config.RedactURLs(secret))
	RedactURLs(got)
	if !proto.Equal(got, want) || proto.Equal(got, quoting(secret)) {
		t.Errorf("got %v; want %v", got, want)
	}
}
