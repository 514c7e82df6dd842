package login

import (
	"context"
	"slices"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

// controllers hold one key, which is its own digest.
type controllers struct {
	key   string
	calls int
}

func (c *controllers) SyncLogin(context.Context, *musterv1.SyncLoginRequest) (*musterv1.SyncLoginResponse, error) {
	c.calls++
	return &musterv1.SyncLoginResponse{AuthorizedKeys: []string{c.key}, AuthorizedKeysDigest: c.key}, nil
}

// Assignments coalesce, so a key can come and go between two that are alike.
func TestKeyThatWasBrieflyAddedDoesNotStay(t *testing.T) {
	api := &controllers{}
	w := &Worker{config: Config{API: api, EtcDir: t.TempDir()}}
	for _, api.key = range []string{"brief", "lasting", "lasting"} {
		if err := w.ask(t.Context(), &musterv1.AttachResponse{AuthorizedKeysDigest: "lasting"}); err != nil {
			t.Fatal(err)
		}
	}
	if got := w.wanted.GetAuthorizedKeys(); !slices.Equal(got, []string{"lasting"}) || api.calls != 2 {
		t.Errorf("got %q after %d calls; want the lasting key after 2", got, api.calls)
	}
}
