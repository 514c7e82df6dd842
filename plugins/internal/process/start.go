package process

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
)

const startTimeout = time.Minute

// Config says which plugin to start.
type Config struct {
	Path string
	// Name, unless empty, is the process's first argument in place of Path.
	Name       string
	SHA256     string
	APIVersion uint
	Logger     *slog.Logger
}

// UnfitError says that starting the same file again would be no use.
type UnfitError struct{ error }

func (e *UnfitError) Unwrap() error { return e.error }

func unfit(format string, args ...any) error {
	return &UnfitError{fmt.Errorf(format, args...)}
}

// Plugin is a running plugin, as its host sees it.
type Plugin struct {
	child  *child
	client *goplugin.Client
	conn   *grpc.ClientConn
	// stdout and stderr get what is written to os.Stdout and os.Stderr, which
	// go-plugin replaces in the plugin and relays over gRPC.
	stdout, stderr output
	closed         sync.Once
}

// Start runs a plugin and connects to it. The context bounds only that.
func Start(ctx context.Context, config Config) (*Plugin, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	path, err := filepath.Abs(config.Path)
	if err != nil {
		return nil, err
	}
	if err := verify(path, config.SHA256); err != nil {
		return nil, err
	}

	// The socket is needed only to connect. Removing it straight afterwards
	// leaves nothing to clean up when host and plugin are killed.
	var socketDir string
	defer func() { _ = os.RemoveAll(socketDir) }()

	p := &Plugin{child: newChild(ctx, path, config)}
	p.stdout.logger, p.stderr.logger = config.Logger, config.Logger
	p.client = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig:  handshake(config.APIVersion),
		Plugins:          goplugin.PluginSet{pluginName: service{}},
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		AutoMTLS:         true,
		SkipHostEnv:      true,
		Logger:           hclog.NewNullLogger(),
		SyncStdout:       &p.stdout,
		SyncStderr:       &p.stderr,
		Stderr:           p.child.log,
		GRPCDialOptions:  []grpc.DialOption{grpc.WithIdleTimeout(0)},
		UnixSocketConfig: &goplugin.UnixSocketConfig{TempDir: socketParent()},
		RunnerFunc: func(_ hclog.Logger, template *exec.Cmd, dir string) (runner.Runner, error) {
			socketDir = dir
			p.child.env = append(inheritedEnv(), template.Env...)
			return p.child, nil
		},
	})

	// go-plugin takes no context, but gives up when the process dies.
	stop := context.AfterFunc(ctx, p.child.kill)
	err = p.connect()
	if !stop() {
		err = fmt.Errorf("no handshake: %w", ctx.Err())
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	config.Logger.Debug("plugin started", "pid", p.Pid())
	return p, nil
}

func (p *Plugin) connect() error {
	protocol, err := p.client.Client()
	if err != nil {
		return err
	}
	client, ok := protocol.(*goplugin.GRPCClient)
	if !ok {
		return errors.New("it does not speak gRPC")
	}
	p.conn = client.Conn
	return client.Ping()
}

// Conn returns the connection to the plugin. Once lost, it does not come back.
func (p *Plugin) Conn() *grpc.ClientConn { return p.conn }

// Pid returns the plugin's process id.
func (p *Plugin) Pid() int { return p.child.pid }

// Exited is closed once the process has ended.
func (p *Plugin) Exited() <-chan struct{} { return p.child.exited }

// Ending says how the process ended. Call it after Close.
func (p *Plugin) Ending() string { return p.child.ending() }

// Close kills the plugin and waits for it. Providers must survive being killed
// at any moment, so there is nothing to gain by asking first.
func (p *Plugin) Close() {
	p.closed.Do(func() {
		p.child.kill()
		p.child.wait()
		p.client.Kill()
		p.child.closePipes()
		p.stdout.close()
		p.stderr.close()
	})
}

// verify stands in for go-plugin's SecureConfig, which cannot be used together
// with a runner, and does not say which checksum it found.
func verify(path, want string) error {
	if want == "" {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return unfit("checking its checksum: %w", err)
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return fmt.Errorf("checking its checksum: %w", err)
	}
	if got := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(got, want) {
		return unfit("its SHA-256 checksum is %s, not %s", got, want)
	}
	return nil
}

// socketParent returns a folder whose sockets fit the 104 bytes that the most
// cramped system allows; go-plugin adds up to 38 to it.
func socketParent() string {
	dir := os.TempDir()
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || !filepath.IsAbs(dir) || len(dir) > 64 {
		return "/tmp"
	}
	return dir
}

// inherited are the only variables of the host's that a plugin sees.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "LANG", "TZ", "XDG_CONFIG_HOME",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "SSH_AUTH_SOCK", "LXD_DIR", "LXD_SOCKET", "LXD_CONF", "INCUS_DIR",
	"GORACE", "GOCOVERDIR", "GODEBUG", "GOTRACEBACK", "GOMAXPROCS",
}

func inheritedEnv() []string {
	var env []string
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
