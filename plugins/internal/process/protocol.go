// Package process is both ends of a plugin's life as a subprocess: go-plugin's
// handshake and mutual TLS, with the guarantees that go-plugin leaves out. A
// plugin dies with its host, leaves no file behind, and can always be stopped,
// even when it is frozen or its children hold its output.
package process

import (
	"context"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

const (
	cookieKey   = "MUSTER_PLUGIN_COOKIE"
	cookieValue = "provider"
	pluginName  = "provider"

	// maxMessage leaves room for an agent binary sent as a file's content.
	// go-plugin already lifts the limits at the host's end.
	maxMessage = 1 << 30
)

func handshake(apiVersion uint) goplugin.HandshakeConfig {
	return goplugin.HandshakeConfig{ProtocolVersion: apiVersion, MagicCookieKey: cookieKey, MagicCookieValue: cookieValue}
}

// service is a gRPC service as go-plugin wants it.
type service struct {
	goplugin.NetRPCUnsupportedPlugin
	register func(*grpc.Server)
}

func (s service) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	s.register(server)
	return nil
}

func (service) GRPCClient(_ context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}
