package bootstrap

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/binaries/release"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// hostPlugins serve a cluster on any real cloud: one enlists running hosts, and
// the other makes containers.
var hostPlugins = []string{"manual", "lxd"}

// binaries are the programs that a new cluster starts with. They must be closed.
type binaries struct {
	*release.Release
	// arches are those that a controller may have, since the cloud's plugin runs on them.
	arches []string
	// plugin is the path of the one that the client runs.
	plugin string
}

// findBinaries returns the agents, and the plugins for a cluster on a type of
// cloud: those installed here, and for any other architecture an archive's.
func findBinaries(ctx context.Context, cloudType string, archives []string) (_ binaries, err error) {
	var found binaries
	if found.Release, err = release.Open(archives...); err != nil {
		return found, err
	}
	defer func() {
		if err != nil {
			found.Close()
		}
	}()
	if found.plugin, err = pluginhost.Find(cloudType); err != nil {
		return found, err
	}
	description, err := teardown.Call(ctx, func(ctx context.Context) (plugins.Description, error) {
		return pluginhost.Describe(ctx, found.plugin, "")
	})
	if err != nil {
		return found, errors.Annotatef(err, "running %s", found.plugin)
	}
	types := []string{cloudType}
	if !description.Traits.LocalProcesses {
		types = append(types, hostPlugins...)
	}
	if err := found.addInstalled(types); err != nil {
		return found, err
	}
	found.Binaries = slices.DeleteFunc(found.Binaries, func(b domain.Binary) bool {
		return b.Name != domain.AgentBinary && !slices.ContainsFunc(types, func(t string) bool { return b.Name == domain.PluginBinary(t) })
	})
	for _, binary := range found.Binaries {
		if binary.Name == domain.PluginBinary(cloudType) {
			found.arches = append(found.arches, binary.Arch)
		}
	}
	if slices.Sort(found.arches); len(found.arches) == 0 {
		return found, errors.Errorf("no archive has %s, which the controllers need", domain.PluginBinary(cloudType))
	}
	return found, nil
}

// addInstalled lays the agent beside the running program, and its plugins, over
// the archives'. With an archive it need not exist, as on a laptop that is not Linux.
func (b binaries) addInstalled(types []string) error {
	folder, err := release.Installed()
	if err != nil {
		return errors.Annotatef(err, "looking for %s", domain.AgentBinary)
	}
	agent := filepath.Join(folder, string(domain.AgentBinary))
	if _, err := os.Stat(agent); err != nil && b.Number != "" {
		return nil
	}
	build, arch, err := release.ReadAgent(agent)
	switch {
	case err != nil:
		return errors.Annotatef(err, "%s must be a Linux program beside muster, or come from --agent-archive; %s", domain.AgentBinary, folder)
	case b.Number != "" && b.Build != build:
		return errors.Errorf("--agent-archive is release %s, and the %s installed here is %s", b.Number, domain.AgentBinary, build.Number)
	}
	b.Build = build
	if err := b.Add(domain.AgentBinary, arch, agent); err != nil {
		return err
	}
	installed := pluginhost.Installed()
	for _, cloudType := range types {
		if path := installed[cloudType]; path != "" {
			if err := b.Add(domain.PluginBinary(cloudType), arch, path); err != nil {
				return err
			}
		}
	}
	return nil
}
