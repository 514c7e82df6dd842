package domain

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/muster-ha/muster/plugins"
)

// ContainerType is the type of the plugin that makes containers.
const ContainerType = "lxd"

// ContainerConstraints are the keys that apply to a container. The others are
// about choosing its host.
var ContainerConstraints = []string{"arch", "cores", "mem", "root-disk", "spaces"}

// IsContainer reports whether the id is that of a container.
func (id MachineID) IsContainer() bool { return id.Host() != "" }

// Host returns the key of a container's host.
func (k MachineKey) Host() MachineKey { return MachineKey{Model: k.Model, ID: k.ID.Host()} }

// ContainerCloud names the LXD of one host. No such cloud is stored: only the
// host's agent can reach it.
func ContainerCloud(host MachineKey) CloudName {
	return CloudName(ContainerType + ":" + string(host.Model) + "/" + string(host.ID))
}

var claimPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

// NewContainerClaim returns a random claim that ends in its host's tag. The tag
// keeps a host from making a removed machine's claim again, which would make
// that machine's certificate good again.
func NewContainerClaim(host MachineKey) plugins.Claim {
	return plugins.Claim(randomHex(12) + claimTag(host))
}

// MayClaim reports whether a claim is one that NewContainerClaim makes for the host.
func MayClaim(host MachineKey, claim plugins.Claim) bool {
	return claimPattern.MatchString(string(claim)) && strings.HasSuffix(string(claim), claimTag(host))
}

func claimTag(host MachineKey) string {
	sum := sha256.Sum256([]byte(ContainerCloud(host)))
	return hex.EncodeToString(sum[:4])
}

// PreparingHost is the obstacle of a container whose host is not ready for it.
const PreparingHost FailureKind = "preparing-host"

// HasContainers is the obstacle of a dying host that waits for its containers.
const HasContainers FailureKind = "has-containers"
