package firstdial_test

import (
	"net"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/base/firstdial"
)

func TestAnAddressThatFailsIsPassedOver(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	// Nothing can listen on port 0.
	const dead, alsoDead = "127.0.0.1:0", "127.0.0.2:0"
	conn, address, err := firstdial.TCP(t.Context(), []string{dead, listener.Addr().String(), alsoDead})
	if err != nil || address != listener.Addr().String() {
		t.Fatalf("got %q, %v", address, err)
	}
	_ = conn.Close()
	if _, _, err := firstdial.TCP(t.Context(), []string{dead, alsoDead}); err == nil || !strings.Contains(err.Error(), dead) || !strings.Contains(err.Error(), alsoDead) {
		t.Errorf("got %v; want both addresses named", err)
	}
}
