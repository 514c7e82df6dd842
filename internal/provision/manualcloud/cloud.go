package manualcloud

import (
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

const (
	// Type is the type of a cloud of enrolled hosts.
	Type = "manual"
	// Name is the cloud that hosts go in, unless the cluster was bootstrapped on another of that type.
	Name domain.CloudName = "manual"

	hostsKey  = "hosts"
	forgetKey = "forget-key"
)

// New returns a cloud with no hosts, which logs in with the cluster's SSH key.
func New(name domain.CloudName, privateKey string) plugins.Cloud {
	return plugins.Cloud{Name: string(name), Region: "default", Credential: Credential(privateKey)}
}

// Credential holds the cluster's SSH key.
func Credential(privateKey string) plugins.Credential {
	return plugins.Credential{AuthType: "ssh-key", Attributes: map[string]string{"private-key": privateKey}}
}

// AuthorizedKey returns the line of authorized_keys that lets a cluster in.
func AuthorizedKey(cluster plugins.ClusterID, privateKey string) (string, error) {
	signer, err := ssh.ParsePrivateKey([]byte(privateKey))
	if err != nil {
		return "", errors.Annotate(err, "the cluster's SSH key")
	}
	return KeyText(signer.PublicKey()) + " muster-cluster-" + string(cluster), nil
}

// Hosts returns a cloud's hosts. A line that is none is passed over.
func Hosts(cloud plugins.Cloud) []Host {
	var hosts []Host
	for line := range strings.Lines(cloud.Config[hostsKey]) {
		login, key, _ := strings.Cut(strings.TrimSpace(line), " ")
		if target, err := ParseTarget(login); err == nil {
			hosts = append(hosts, Host{Target: target, Key: key})
		}
	}
	return hosts
}

// With returns the cloud with a host added, or enrolled anew.
func With(cloud plugins.Cloud, host Host) plugins.Cloud {
	cloud = Only(cloud, func(id plugins.InstanceID) bool { return id != host.ID() })
	cloud.Config[hostsKey] += host.line()
	return cloud
}

// Only returns the cloud with just the hosts that keep accepts.
func Only(cloud plugins.Cloud, keep func(plugins.InstanceID) bool) plugins.Cloud {
	var lines strings.Builder
	for _, host := range Hosts(cloud) {
		if keep(host.ID()) {
			lines.WriteString(host.line())
		}
	}
	return configured(cloud, hostsKey, lines.String())
}

// Ending returns the cloud set to take the cluster's key off each host that it releases.
func Ending(cloud plugins.Cloud) plugins.Cloud {
	return forgetting(cloud, func(plugins.InstanceID) bool { return true })
}

// InUse returns a stored cloud as its machines and attempts need it now. A host
// stays until its machine has gone and no attempt has a hold on it. It loses
// the cluster's key on release, unless its machine may make another attempt.
func InUse(cloud plugins.Cloud, machines []domain.Machine, attempts []domain.Attempt) plugins.Cloud {
	needed, wanted := map[plugins.InstanceID]bool{}, map[plugins.InstanceID]bool{}
	abandoned := map[domain.MachineKey]bool{}
	for _, machine := range machines {
		abandoned[machine.Key] = machine.Life == domain.Dead && machine.Forced && machine.KeepInstance
		if id := HostOf(machine); id != "" {
			needed[id], wanted[id] = true, machine.Life != domain.Dead
		}
	}
	for _, attempt := range attempts {
		if attempt.Reserves() {
			needed[attempt.Node()] = true
		}
	}
	for _, attempt := range attempts {
		// The release of a dead host ends only by forgetting the host.
		if attempt.Phase == domain.Releasing && abandoned[attempt.Machine] {
			needed[attempt.Node()] = false
		}
	}
	cloud = Only(cloud, func(id plugins.InstanceID) bool { return needed[id] })
	return forgetting(cloud, func(id plugins.InstanceID) bool { return !wanted[id] })
}

// HostOf returns the host that a machine was enrolled on, or "".
func HostOf(machine domain.Machine) plugins.InstanceID {
	if machine.Placement.Kind != placement.SSH {
		return ""
	}
	target, err := ParseTarget(machine.Placement.Value)
	if err != nil {
		return ""
	}
	return target.ID()
}

func forgetting(cloud plugins.Cloud, forget func(plugins.InstanceID) bool) plugins.Cloud {
	var ids []string
	for _, host := range Hosts(cloud) {
		if forget(host.ID()) {
			ids = append(ids, string(host.ID()))
		}
	}
	slices.Sort(ids)
	return configured(cloud, forgetKey, strings.Join(ids, " "))
}

func configured(cloud plugins.Cloud, key, value string) plugins.Cloud {
	config := map[string]string{}
	maps.Copy(config, cloud.Config)
	config[key] = value
	cloud.Config = config
	return cloud
}

func (h Host) line() string { return h.User + "@" + h.Address() + " " + h.Key + "\n" }
