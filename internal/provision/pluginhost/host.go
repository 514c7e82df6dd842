// Package pluginhost finds provider plugins, and keeps one running.
//
// A [Host] has no goroutine of its own: whichever call finds the plugin missing
// launches it. It never repeats a call, since only the caller knows whether it
// still has the right to make it.
package pluginhost

import (
	"context"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/core/cloudtraits"
	"github.com/muster-ha/muster/plugins"
)

const (
	// stableAfter is how long after a launch the failures before it are forgotten.
	stableAfter = time.Minute
	// minHang keeps a call that began with no time left from costing a healthy
	// plugin its life, and with it the other calls in flight.
	minHang = 500 * time.Millisecond
)

// relaunches gives the least time between launches, from the second failure on.
var relaunches = backoff.Policy{First: 250 * time.Millisecond, Limit: 15 * time.Second}

var errClosed = errors.New("the plugin has been shut down")

// Config says which plugin to run, and for which cloud.
type Config struct {
	Path string
	// Name, unless empty, is what the plugin is called, as when its file is named by checksum.
	Name string
	// SHA256, unless empty, is checked before every launch.
	SHA256 string
	Cloud  plugins.Cloud
	// Clock times the backoff. It defaults to the wall clock.
	Clock  clock.Clock
	Logger *slog.Logger
}

// Info is what a plugin said about itself and its cloud.
type Info struct {
	Description plugins.Description
	Site        plugins.Site
	Abilities   plugins.Abilities
}

// Host is a configured provider that outlasts its plugin's process. The plugin
// is launched by the first call, and again after it dies or leaves a call
// unanswered at its deadline. While it cannot be, calls fail with Transient.
type Host struct {
	config Config
	life   context.Context
	end    context.CancelFunc

	// turn is a lock that a context can give up on. It guards the rest.
	turn       chan struct{}
	client     *plugins.Client
	configured bool
	site       plugins.Site
	launched   time.Time
	failures   int
	failure    error
}

// New returns a Host, without launching anything. Close it after use.
func New(config Config) *Host {
	if config.Clock == nil {
		config.Clock = clock.WallClock
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	h := &Host{config: config, turn: make(chan struct{}, 1)}
	h.life, h.end = context.WithCancel(context.Background())
	return h
}

// Describe launches a plugin just to ask what it is.
func Describe(ctx context.Context, path, sha256 string) (plugins.Description, error) {
	client, err := plugins.Launch(ctx, plugins.LaunchConfig{Path: path, SHA256: sha256})
	if err != nil {
		return plugins.Description{}, err
	}
	defer client.Close()
	return cloudtraits.Fill(client.Description()), nil
}

// Info launches and configures the plugin if need be, and says what it found.
func (h *Host) Info(ctx context.Context) (Info, error) {
	client, site, err := h.ready(ctx)
	if err != nil {
		return Info{}, err
	}
	return Info{Description: cloudtraits.Fill(client.Description()), Site: site, Abilities: client.Abilities()}, nil
}

// Close kills the plugin and waits for it. Calls in flight, and later ones, fail.
func (h *Host) Close() {
	h.end()
	h.turn <- struct{}{}
	defer func() { <-h.turn }()
	if h.client != nil {
		h.client.Close()
	}
}

// ready returns a running, configured plugin.
func (h *Host) ready(ctx context.Context) (*plugins.Client, plugins.Site, error) {
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return nil, plugins.Site{}, errors.Annotate(ctx.Err(), "waiting for the plugin to start")
	}
	if h.life.Err() != nil {
		return nil, plugins.Site{}, errClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.life, cancel)()

	if err := h.ensureRunning(ctx); err != nil {
		return nil, plugins.Site{}, err
	}
	if err := h.ensureConfigured(ctx); err != nil {
		return nil, plugins.Site{}, err
	}
	return h.client, h.site, nil
}

func (h *Host) ensureRunning(ctx context.Context) error {
	if h.client != nil {
		select {
		case <-h.client.Exited():
			h.client.Close()
			h.client, h.configured = nil, false
			h.failed(errors.Errorf("plugin %s died or hung", h.config.Path))
		default:
			return nil
		}
	}
	if wait := h.launched.Add(relaunches.Delay(h.failures - 2)).Sub(h.config.Clock.Now()); h.failures > 1 && wait > 0 {
		return plugins.Errorf(plugins.Transient, "%w; next launch in %s", h.failure, wait.Round(time.Millisecond))
	}
	client, err := plugins.Launch(ctx, plugins.LaunchConfig{Path: h.config.Path, Name: h.config.Name, SHA256: h.config.SHA256, Logger: h.config.Logger})
	h.launched = h.config.Clock.Now()
	if err != nil {
		if !errors.Is(err, context.Canceled) {
			h.failed(err)
		}
		// Whatever is wrong with the plugin says nothing about the request.
		return plugins.Errorf(plugins.Transient, "%w", err)
	}
	h.client = client
	return nil
}

func (h *Host) failed(err error) {
	if h.config.Clock.Now().Sub(h.launched) >= stableAfter {
		h.failures = 0
	}
	h.failures++
	h.failure = err
	pluginFailures.Inc()
	h.config.Logger.Warn("plugin is not running", "error", err, "failures", h.failures)
}

func (h *Host) ensureConfigured(ctx context.Context) error {
	if h.configured {
		return nil
	}
	err := h.watch(h.client, func() (err error) {
		h.site, err = h.client.Configure(ctx, h.config.Cloud)
		return err
	})
	h.configured = err == nil
	switch plugins.KindOf(err) {
	case plugins.NoCapacity, plugins.NotFound, plugins.Fenced:
		// The caller would take these for facts about its claim.
		return plugins.Errorf(plugins.Transient, "%w", err)
	default:
		return err
	}
}

// watch makes a call, and kills the plugin if the call hangs, so that it cannot
// wake up and act long after its caller gave up.
func (h *Host) watch(client *plugins.Client, call func() error) error {
	// Deadlines run on real time, whatever the backoff's clock does.
	began := time.Now()
	err := call()
	if errors.Is(err, context.DeadlineExceeded) && time.Since(began) >= minHang {
		h.config.Logger.Warn("killing a plugin that hung", "path", h.config.Path, "pid", client.Pid())
		client.Close()
	}
	return err
}
