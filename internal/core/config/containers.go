package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/plugins"
)

const (
	containerNetworkingKey = "container-networking-method"
	lxdSnapChannelKey      = "lxd-snap-channel"
)

// ContainerNetworking is one of Juju's ways to connect containers.
type ContainerNetworking string

// MakesBridges reports whether a host is to bridge its devices for containers.
func (n ContainerNetworking) MakesBridges() bool { return n == "" || n == "provider" }

// containerNetworking takes Juju's fan too, which like local leaves the host's devices alone.
var containerNetworking = valueKind[ContainerNetworking]{plugins.SettingString, func(text string) (ContainerNetworking, string, error) {
	if text = strings.TrimSpace(text); !slices.Contains([]string{"", "provider", "local", "fan"}, text) {
		return "", "", errors.New("want provider or local")
	}
	return ContainerNetworking(text), text, nil
}}

var channelPattern = regexp.MustCompile(`^\w[\w.+-]*(/[\w.+-]+){0,2}$`)

var snapChannel = textKind(func(text string) (string, error) {
	if text = strings.TrimSpace(text); !channelPattern.MatchString(text) {
		return "", errors.New("want a channel such as 5.21/stable")
	}
	return text, nil
})

// ForContainerHost returns those of a model's values that a host reads to prepare for containers.
func ForContainerHost(values Values) Values {
	kept := maps.Clone(values)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return !strings.HasSuffix(key, "-proxy") && key != containerNetworkingKey && key != lxdSnapChannelKey
	})
	return kept
}
