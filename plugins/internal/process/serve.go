package process

import (
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// Serve is the plugin's end. It serves what register adds until the host goes.
func Serve(apiVersion uint, register func(*grpc.Server), options ...grpc.ServerOption) {
	// Caught rather than ignored, because children inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	// top and a plain ps show the file's name, which in a cluster is its checksum.
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0)

	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: handshake(apiVersion),
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: os.Stderr, DisableTime: true}),
		GRPCServer: func(base []grpc.ServerOption) *grpc.Server {
			limit := []grpc.ServerOption{grpc.MaxRecvMsgSize(maxMessage)}
			return grpc.NewServer(slices.Concat(base, limit, options)...)
		},
		Plugins: goplugin.PluginSet{pluginName: service{register: func(server *grpc.Server) {
			// By now go-plugin has read its variables, and found a real host.
			forgetHandshake()
			go exitWithHost()
			register(server)
		}}},
	})
}

// forgetHandshake keeps go-plugin's variables from the plugin's own children.
func forgetHandshake() {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if name == cookieKey || strings.HasPrefix(name, "PLUGIN_") {
			_ = os.Unsetenv(name)
		}
	}
}

// exitWithHost waits for the pipe that only the host holds open. It covers the
// systems with no parent-death signal, and plugins started by a wrapper script.
func exitWithHost() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}
