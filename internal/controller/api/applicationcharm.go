package api

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// This file has what deploy and refresh share: which build of a charm to ask for, and what to say of it.

// defaultArch is chosen, as in Juju, when the cluster has agents for several and nothing says which.
const defaultArch = "amd64"

// choosePlatform fills in the base and architecture that a charm is to be obtained for: what was asked for,
// or else what the first machine that says has, or else the defaults. A machine that does not exist is passed over.
func (s *ApplicationService) choosePlatform(r store.Reader, setting store.ModelContext, request *charmRequest, wanted constraints.Value, machines []domain.MachineKey) error {
	request.Arch = wanted.Plugin().Arch
	for _, key := range machines {
		if request.Arch != "" && request.Base != (plugins.Base{}) {
			break
		}
		p, err := r.Provisioning(key)
		if err != nil {
			return err
		}
		if p.Machine == nil {
			continue
		}
		current, _ := p.Current()
		request.Arch = cmp.Or(request.Arch, current.Instance.Hardware.Arch, p.Machine.Constraints.Plugin().Arch)
		// An agent that shares a host reports that host's system, whatever the cloud was asked for.
		if request.Base = cmp.Or(request.Base, p.Machine.Base); p.Machine.Started() && !s.sharesHost(setting.Cloud) {
			request.Base = cmp.Or(request.Base, p.Machine.Agent.Base)
		}
	}
	arches, err := r.Arches()
	fallback := defaultArch
	if len(arches) > 0 && !slices.Contains(arches, defaultArch) {
		fallback = arches[0]
	}
	request.Arch = cmp.Or(request.Arch, setting.Model.Constraints.Plugin().Arch, fallback)
	request.Base = cmp.Or(request.Base, setting.Model.Settings(setting.Cluster).DefaultBase)
	return err
}

func (s *ApplicationService) sharesHost(cloud domain.Cloud) bool {
	return s.SharesHost || cloud.Description.Traits.LocalProcesses
}

// checkHostIsOwn refuses a stranger's charm where its hooks would run on a host that is not the machine's own.
func (s *ApplicationService) checkHostIsOwn(cloud domain.Cloud, charmName string) error {
	if !s.sharesHost(cloud) {
		return nil
	}
	return domain.Conflictf("the machines of cloud %q are processes that share a host, so the hooks of %q from Charmhub would run on that host "+
		"and could install packages on it or change its settings. To allow that, add --force", cloud.Name, charmName)
}

// checkFormatHasApplications refuses what the store would, before a charm is fetched for it.
func checkFormatHasApplications(r store.Reader) error {
	ready, err := r.HasFormat(2)
	if err == nil && !ready {
		return domain.Conflictf("the cluster's state is still that of release 0.1.0, which has no applications; first run, or let finish: muster upgrade-controller")
	}
	return err
}

// storedDefinition is for answering a repeated request. It is empty if the charm has gone since.
func storedDefinition(r store.Reader, digest domain.Digest) (charm.Definition, error) {
	stored, err := r.Charm(digest)
	if domain.IsNotFound(err) {
		err = nil
	}
	return stored.Definition, err
}

// charmWarnings says what an application lacks that its charm may count on.
func charmWarnings(model string, application domain.ApplicationName, revision domain.CharmRevision, definition charm.Definition) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(definition.Resources)) {
		if _, supplied := revision.Resources[name]; !supplied {
			warnings = append(warnings, fmt.Sprintf("resource %q has no file, so resource-get will fail for it. To supply one: muster refresh -m %s %s --resource %s=FILE",
				name, model, application, name))
		}
	}
	return warnings
}

func parseStorage(given map[string]int32) map[string]int {
	counts := make(map[string]int, len(given))
	for name, count := range given {
		counts[name] = int(count)
	}
	return counts
}
