package plugins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/muster-ha/muster/plugins/internal/process"
	"github.com/muster-ha/muster/plugins/internal/wire"
)

// LaunchConfig says which plugin to run.
type LaunchConfig struct {
	Path string
	// Name, unless empty, is what ps, logs and errors call the plugin in place of its file's name.
	Name string
	// SHA256, unless empty, is the checksum in hexadecimal that the file must have.
	SHA256 string
	// Logger, unless nil, gets the plugin's output.
	Logger *slog.Logger
}

// Abilities says which of the optional interfaces a provider implements.
type Abilities struct {
	Candidates bool
	Zones      bool
	Spaces     bool
	Install    bool
	Delegate   bool
	Adopt      bool
	Inspect    bool
	Erase      bool
	Exchange   bool
	// ListOnly stands for [PartialLister].
	ListOnly bool
	// Power stands for [PowerSwitcher].
	Power bool
	// CheckReinstall stands for [ReinstallChecker].
	CheckReinstall bool
}

// Launch is the other end of [Serve]: it runs a plugin and connects to it. The
// context bounds only the launch. The plugin lives until [Client.Close], and
// never outlives this process.
//
// A file that is no plugin, or has the wrong checksum or API version, is Invalid.
func Launch(ctx context.Context, config LaunchConfig) (*Client, error) {
	client, err := launch(ctx, config)
	if err == nil {
		return client, nil
	}
	if _, unfit := errors.AsType[*process.UnfitError](err); unfit {
		return nil, Errorf(Invalid, "plugin %s: %w", config.Path, err)
	}
	return nil, fmt.Errorf("plugin %s: %w", config.Path, err)
}

func launch(ctx context.Context, config LaunchConfig) (*Client, error) {
	name := cmp.Or(config.Name, filepath.Base(config.Path))
	logger := cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	plugin, err := process.Start(ctx, process.Config{
		Path:       config.Path,
		Name:       config.Name,
		SHA256:     config.SHA256,
		APIVersion: APIVersion,
		Logger:     logger.With("plugin", name),
	})
	if err != nil {
		return nil, err
	}
	client := &Client{name: name, plugin: plugin, rpc: wire.NewProviderClient(plugin.Conn())}
	described, err := call(ctx, client, client.rpc.Describe, &wire.Empty{})
	if err != nil {
		client.Close()
		return nil, err
	}
	client.description = decodeDescription(described)
	client.abilities = decodeAbilities(described.GetAbilities())
	return client, nil
}
