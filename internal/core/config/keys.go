package config

import (
	"time"

	"github.com/muster-ha/muster/plugins"
)

// ControllerSettings is the controller config, read with its defaults.
type ControllerSettings struct {
	APIPort, RaftPort  uint16
	HASpace, MgmtSpace string
	// ReplaceAfter is zero if unreachable controllers are never replaced.
	ReplaceAfter    time.Duration
	ElectionTimeout time.Duration
	// CertificateLifetime is that of machines' certificates.
	CertificateLifetime time.Duration
	// Each controller lets in JoinBurst machines at once, and then one in each
	// JoinInterval. A JoinBurst of zero sets no limit.
	JoinBurst    int
	JoinInterval time.Duration
	Auditing     bool
	// AuditLogSize and ModelLogsSize are in bytes.
	AuditLogSize, ModelLogsSize int64
}

// ModelSettings is a model's config, read with its defaults.
type ModelSettings struct {
	DefaultBase               plugins.Base
	DefaultSpace              string
	ProvisioningRetries       int
	ProvisioningTimeout       time.Duration
	ProviderCallTimeout       time.Duration
	ProvisionWorkers          int
	ContainerProvisionWorkers int
	LoggingConfig             string
	SSHPort                   uint16
	AuthorizedKeys            []string
	// Proxy is for the whole machine, and the others for one program each.
	Proxy, JujuProxy, AptProxy, SnapProxy Proxy
	AptMirror                             string
	OSRefreshUpdate, OSUpgrade            bool
	LXDSnapChannel                        string
	// ContainerNetworking is "" unless an operator has chosen.
	ContainerNetworking ContainerNetworking
	// CloudInitUserData is YAML that ParseCloudInit accepts.
	CloudInitUserData string
	// CharmhubURL is where a charm that is given by name is fetched.
	CharmhubURL          string
	UpdateStatusInterval time.Duration
	RetryHooks           bool
	PowerCycling         PowerCycling
}

// Proxy is a set of proxies. Its URLs may hold passwords.
type Proxy struct {
	HTTP, HTTPS, FTP string
	// NoProxy lists the hosts to reach directly, separated by commas.
	NoProxy string
}

// IsSet says that there is a proxy for some protocol.
func (p Proxy) IsSet() bool { return p.HTTP != "" || p.HTTPS != "" || p.FTP != "" }

// Or returns p if it has a proxy for some protocol, and otherwise the fallback.
func (p Proxy) Or(fallback Proxy) Proxy {
	if p.IsSet() {
		return p
	}
	return fallback
}

// AgentProxy returns the juju- proxies, or if there are none the machine's.
func (s ModelSettings) AgentProxy() Proxy { return s.JujuProxy.Or(s.Proxy) }

// BootstrapSettings is the config that only bootstrap reads.
type BootstrapSettings struct {
	Timeout, RetryDelay time.Duration
}

// AuditingKey turns the audit log on and off.
const AuditingKey = "auditing-enabled"

// DefaultBaseKey and DefaultSpaceKey give what new machines have unless they ask otherwise.
const (
	DefaultBaseKey  = "default-base"
	DefaultSpaceKey = "default-space"
)

// SpaceKeys returns the keys, of any scope, whose value is the name of a space.
func SpaceKeys() []string { return []string{haSpaceKey, mgmtSpaceKey, DefaultSpaceKey} }

const (
	apiPortKey      = "api-port"
	raftPortKey     = "raft-port"
	haSpaceKey      = "juju-ha-space"
	mgmtSpaceKey    = "juju-mgmt-space"
	auditLogSizeKey = "audit-log-max-size"
	loggingKey      = "logging-config"
	cloudInitKey    = "cloudinit-userdata"
	loopback        = "127.0.0.1,localhost,::1"
	day             = 24 * time.Hour
)

// Each table binds its keys to the fields of s. To add a key, add a field and a line.

func controllerKeys(s *ControllerSettings) []entry {
	return []entry{
		fixed(key(apiPortKey, "17070", port, &s.APIPort, "Port of the controllers' API")),
		fixed(key(raftPortKey, "17071", port, &s.RaftPort, "Port on which controllers replicate")),
		key(haSpaceKey, "", space, &s.HASpace, "Space in which controllers replicate"),
		key(mgmtSpaceKey, "", space, &s.MgmtSpace, "Space in which agents reach controllers"),
		key("ha-replace-after", "30m", orNever(duration(time.Millisecond, 365*day)), &s.ReplaceAfter, `Replace a controller that is unreachable this long, or "never"`),
		key("ha-election-timeout", "400ms", duration(100*time.Millisecond, time.Minute), &s.ElectionTimeout, "Silence from the leader that starts an election; raise it for slow links"),
		key("certificate-lifetime", "8760h", duration(5*time.Second, 3650*day), &s.CertificateLifetime, "Life of a machine's certificate, which is renewed halfway; keep it well above twice any clock's error"),
		key("agent-ratelimit-max", "100", integer(0, 100000), &s.JoinBurst, "Machines that may join through one controller at once; 0 for no limit"),
		key("agent-ratelimit-rate", "5ms", duration(time.Millisecond, time.Minute), &s.JoinInterval, "Interval at which further machines may join through one controller"),
		key(AuditingKey, "true", boolean, &s.Auditing, "Record what users do in the audit log"),
		key(auditLogSizeKey, "16M", size(512*mebibyte), &s.AuditLogSize, "Size beyond which the audit log's oldest entries are dropped"),
		key("model-logs-size", "20M", size(64<<10*mebibyte), &s.ModelLogsSize, "Size of the agents' logs that each controller keeps for each model"),
	}
}

func modelKeys(s *ModelSettings) []entry {
	return []entry{
		key(DefaultBaseKey, "", base, &s.DefaultBase, "Base of new machines, such as ubuntu@24.04 or noble; empty for the cloud's default"),
		key(DefaultSpaceKey, "", space, &s.DefaultSpace, "Space that machines use unless another is named"),
		key("provisioning-retries", "3", integer(0, 100), &s.ProvisioningRetries, "Automatic further attempts after a failed deployment"),
		key("provisioning-timeout", "45m", duration(time.Millisecond, 7*day), &s.ProvisioningTimeout, "Time allowed from the start of a deployment until its agent joins"),
		key("provider-call-timeout", "30s", duration(100*time.Millisecond, time.Hour), &s.ProviderCallTimeout, "Time allowed for a call to the cloud's plugin; acquiring and starting get five times this"),
		key("num-provision-workers", "16", integer(1, 1000), &s.ProvisionWorkers, "Machines that the model provisions at once"),
		key("num-container-provision-workers", "4", integer(1, 100), &s.ContainerProvisionWorkers, "Containers that one host provisions at once"),
		key(powerCycleAfterKey, "never", orNever(duration(time.Second, 365*day)), &s.PowerCycling.After, `Power-cycle a machine that is down this long, or "never"; allow for its slowest reboot`),
		key(powerCycleWhenOffKey, "false", boolean, &s.PowerCycling.WhenOff, "Let power-cycle-after switch on a machine that is off, even if somebody switched it off"),
		key(loggingKey, "", logging, &s.LoggingConfig, "Log levels of agents, such as <root>=INFO;provisioner=DEBUG"),
		key(containerNetworkingKey, "", containerNetworking, &s.ContainerNetworking, "Whether a host makes a bridge for a container's space: provider (or empty) to make one, local not to"),
		key(lxdSnapChannelKey, "5.21/stable", snapChannel, &s.LXDSnapChannel, "Channel of the LXD snap, for a host of containers that has no LXD"),
		key("ssh-port", "22", port, &s.SSHPort, "Port on which machines' SSH servers are reached"),
		key("authorized-keys", "", authorizedKeys, &s.AuthorizedKeys, "SSH public keys, one a line, that may log in to the model's machines"),
		key("http-proxy", "", proxyURL, &s.Proxy.HTTP, "HTTP proxy for the whole machine"),
		key("https-proxy", "", proxyURL, &s.Proxy.HTTPS, "HTTPS proxy for the whole machine"),
		key("ftp-proxy", "", proxyURL, &s.Proxy.FTP, "FTP proxy for the whole machine"),
		key("no-proxy", loopback, hostList, &s.Proxy.NoProxy, "Hosts that the machine reaches without a proxy"),
		key("juju-http-proxy", "", proxyURL, &s.JujuProxy.HTTP, "HTTP proxy for the agent"),
		key("juju-https-proxy", "", proxyURL, &s.JujuProxy.HTTPS, "HTTPS proxy for the agent"),
		key("juju-ftp-proxy", "", proxyURL, &s.JujuProxy.FTP, "FTP proxy for the agent"),
		key("juju-no-proxy", loopback, hostList, &s.JujuProxy.NoProxy, "Hosts and CIDRs that the agent reaches without a proxy"),
		key("apt-http-proxy", "", proxyURL, &s.AptProxy.HTTP, "HTTP proxy for apt"),
		key("apt-https-proxy", "", proxyURL, &s.AptProxy.HTTPS, "HTTPS proxy for apt"),
		key("apt-ftp-proxy", "", proxyURL, &s.AptProxy.FTP, "FTP proxy for apt"),
		key("apt-no-proxy", "", hostList, &s.AptProxy.NoProxy, "Hosts that apt reaches without a proxy"),
		key("snap-http-proxy", "", proxyURL, &s.SnapProxy.HTTP, "HTTP proxy for snapd"),
		key("snap-https-proxy", "", proxyURL, &s.SnapProxy.HTTPS, "HTTPS proxy for snapd"),
		key("apt-mirror", "", mirrorURL, &s.AptMirror, "Package archive that replaces the image's"),
		key("enable-os-refresh-update", "true", boolean, &s.OSRefreshUpdate, "Refresh the package lists at first boot"),
		key("enable-os-upgrade", "true", boolean, &s.OSUpgrade, "Upgrade packages at first boot"),
		key(cloudInitKey, "", cloudInit, &s.CloudInitUserData, "YAML to add to new machines' cloud-init user data"),
		key(charmhubKey, "https://api.charmhub.io", mirrorURL, &s.CharmhubURL, "Where the controllers fetch a charm that is given by name"),
		key(updateStatusKey, "5m", duration(time.Second, day), &s.UpdateStatusInterval, "Interval between a unit's update-status hooks"),
		key(retryHooksKey, "true", boolean, &s.RetryHooks, "Try a failed hook again, after 5 seconds at first and up to 5 minutes"),
	}
}

func bootstrapKeys(s *BootstrapSettings) []entry {
	return []entry{
		key("bootstrap-timeout", "", orSeconds(duration(time.Millisecond, 7*day)), &s.Timeout, "Time allowed for the first controller to start; provisioning-timeout unless set"),
		key("bootstrap-retry-delay", "5s", orSeconds(duration(time.Millisecond, time.Hour)), &s.RetryDelay, "Pause between attempts to reach the first controller"),
	}
}
