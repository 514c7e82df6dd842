package apiserver

import (
	"fmt"
	"maps"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
	"github.com/muster-ha/muster/plugins"
)

// containerNews returns what a host, which the attempt holds, needs to know to make containers.
func containerNews(r store.Reader, host domain.Machine, held domain.Attempt, arch string, changed []domain.MachineKey, all bool) (*musterv1.WatchContainersResponse, error) {
	setting, err := r.Setting(host.Key.Model)
	if err != nil {
		return nil, err
	}
	hostCloud, err := r.Cloud(host.Cloud)
	if err != nil {
		return nil, err
	}
	plugin, err := r.Binary(domain.PluginBinary(domain.ContainerType), arch)
	if err != nil && !errors.Is(err, errors.NotFound) {
		return nil, err
	}
	var spaces strings.Builder
	subnetSpaces := map[string]string{}
	for _, space := range setting.Cloud.Spaces {
		for _, subnet := range space.Subnets {
			fmt.Fprintln(&spaces, space.Name, subnet.CIDR)
			subnetSpaces[subnet.CIDR] = space.Name
		}
	}
	values := setting.Model.EffectiveConfig(setting.Cluster)
	model := config.ModelOf(values)
	news := &musterv1.WatchContainersResponse{
		PluginSha256: string(plugin.SHA256),
		CloudConfig:  map[string]string{"container-host": "true", "spaces": spaces.String()},
		Workers:      int32(model.ContainerProvisionWorkers),
		Deployed:     host.Adopted == "" && held.Tenure == plugins.Acquired && hostCloud.Description.Type != manualcloud.Type,
		ModelConfig:  config.ForContainerHost(values),
		SubnetSpaces: subnetSpaces,
	}
	if proxy := model.AgentProxy(); proxy.IsSet() {
		maps.Copy(news.CloudConfig, map[string]string{"http-proxy": proxy.HTTP, "https-proxy": proxy.HTTPS, "no-proxy": proxy.NoProxy})
	}
	if all {
		ids, err := r.ContainerIDs(host.Key)
		news.Changed = domain.Strings(ids)
		return news, err
	}
	for _, key := range changed {
		if key != host.Key {
			news.Changed = append(news.Changed, string(key.ID))
		}
	}
	return news, nil
}
