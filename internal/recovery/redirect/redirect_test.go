package redirect

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func partyOf(t *testing.T, secrets domain.Secrets, id pki.Identity) Party {
	t.Helper()
	key, keyPEM, err := pki.NewKey()
	if err != nil {
		t.Fatal(err)
	}
	id.Cluster = "cluster"
	pair := must(tls.X509KeyPair([]byte(must(pki.Issue(secrets, id, key.Public(), time.Now()))), []byte(keyPEM)))
	return Party{CACert: secrets.CACert, Certificate: func() (*tls.Certificate, error) { return &pair, nil }}
}

// serve handles each connection to a loopback port until the test ends.
func serve(t *testing.T, handle func(net.Conn)) netip.AddrPort {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var server sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); server.Wait() })
	server.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			handle(conn)
			_ = conn.Close()
		}
	})
	return netip.MustParseAddrPort(listener.Addr().String())
}

func TestAnAgentFollowsOnlyASoundRedirect(t *testing.T) {
	own, other := must(pki.NewSecrets("cluster", time.Now())), must(pki.NewSecrets("cluster", time.Now()))
	controllerAt := func(secrets domain.Secrets, generation uint64) string {
		controller := partyOf(t, secrets, pki.Identity{Claim: "controller", Member: "m", Generation: generation})
		return serve(t, func(conn net.Conn) {
			_ = tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{*must(controller.Certificate())}}).Handshake()
		}).String()
	}
	followed := make(chan []string, 1)
	agent := partyOf(t, own, pki.Identity{Claim: "agent", Generation: 2})
	endpoint := serve(t, func(conn net.Conn) {
		_ = agent.Receive(context.Background(), conn, func(addresses []string, _ uint64) error { followed <- addresses; return nil })
	})
	admin, current := partyOf(t, own, pki.Identity{User: "admin"}), controllerAt(own, 3)
	stranger := partyOf(t, other, pki.Identity{User: "admin"})
	stranger.CACert = own.CACert

	for _, c := range []struct {
		name    string
		sender  Party
		claim   plugins.Claim
		address string
		follows bool
		refusal string
	}{
		{"from a user", admin, "agent", current, true, ""},
		{"from another machine", partyOf(t, own, pki.Identity{Claim: "peer"}), "agent", current, false, "only a user or a controller"},
		{"from another cluster", stranger, "agent", current, false, ""},
		{"meant for another machine", admin, "gone", current, false, "another machine has its address"},
		{"to an older generation", admin, "agent", controllerAt(own, 1), false, "superseded"},
		{"to another cluster", admin, "agent", controllerAt(other, 3), false, "no controller of this cluster"},
	} {
		err := c.sender.SendAll(t.Context(), []Target{{Claim: c.claim, Endpoints: []netip.AddrPort{endpoint}}}, []string{c.address})[0]
		if (err == nil) != c.follows || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v", c.name, err)
		}
		select {
		case addresses := <-followed:
			if !c.follows || addresses[0] != c.address {
				t.Errorf("%s: the agent moved to %v", c.name, addresses)
			}
		default:
			if c.follows {
				t.Errorf("%s: the agent stayed", c.name)
			}
		}
	}
}
