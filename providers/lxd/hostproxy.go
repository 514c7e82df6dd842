package lxd

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"

	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

// keyOwnProxies holds a digest of the proxies that muster set, to tell them from an operator's.
const keyOwnProxies = "user.muster.proxies"

// proxySettings turns a container host's cloud config into LXD's settings.
func proxySettings(config map[string]string) rest.Config {
	return rest.Config{"core.proxy_http": config["http-proxy"], "core.proxy_https": config["https-proxy"], "core.proxy_ignore_hosts": config["no-proxy"]}
}

// proxyDigest is "" if none of the proxies is set.
func proxyDigest(proxies rest.Config) string {
	if maps.Equal(proxies, proxySettings(nil)) {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", proxies)))
}

// proxyUpdate returns the settings that give LXD the wanted proxies. It returns
// nil if LXD has them, or has an operator's own.
func proxyUpdate(server rest.Server, wanted rest.Config) rest.Config {
	current := rest.Config{}
	for key := range wanted {
		current[key] = server.Setting(key)
	}
	digest := proxyDigest(current)
	if setByOperator := digest != "" && digest != server.Setting(keyOwnProxies); setByOperator || maps.Equal(current, wanted) {
		return nil
	}
	update := maps.Clone(wanted)
	update[keyOwnProxies] = proxyDigest(wanted)
	return update
}

// ensureProxies lets the host's LXD download images where the agent could.
func (s *site) ensureProxies(ctx context.Context) error {
	server, err := s.server(ctx)
	if err != nil {
		return err
	}
	if update := proxyUpdate(server, s.host.proxies); update != nil {
		_, err = s.api.Change(ctx, http.MethodPatch, rest.Path(""), rest.Update{Config: update})
	}
	return err
}
