package restore

import (
	"context"
	"crypto/tls"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/redirect"
	"github.com/muster-ha/muster/plugins"
)

// Survivors is what became of the machines that were there before.
type Survivors struct {
	Told      int
	Unreached []Unreached
	// Held are those that wait for an operator.
	Held []domain.MachineKey
	// Unknown instances bear the cluster's mark, but the backup has no record of them.
	Unknown []plugins.Instance
}

// Unreached is a machine that does not know the new address.
type Unreached struct {
	Machine domain.MachineKey
	Why     error
}

// Tell gives the new controller's addresses to every machine in the backup.
func (r *Restore) Tell(ctx context.Context, addresses []string) Survivors {
	listed := map[plugins.Claim]plugins.Instance{}
	for _, instance := range r.listed {
		listed[instance.Mark.Claim] = instance
	}
	var survivors Survivors
	var targets []redirect.Target
	recorded := map[plugins.Claim]bool{"": true}
	for _, machine := range r.Backup.Machines {
		if machine.Unfinished {
			survivors.Held = append(survivors.Held, machine.Key)
		}
		if machine.Claim == "" {
			continue
		}
		recorded[machine.Claim] = true
		if present := domain.Addresses(listed[machine.Claim], ""); len(present) > 0 {
			machine.Addresses = present
		}
		targets = append(targets, redirect.Target{Machine: machine.Key, Claim: machine.Claim, Endpoints: redirect.Endpoints(r.Cluster, machine.Addresses)})
	}
	for _, instance := range r.listed {
		if !recorded[instance.Mark.Claim] && !instance.Mark.Keep && !r.accounted[instance.Mark.Claim] {
			survivors.Unknown = append(survivors.Unknown, instance)
		}
	}
	party := redirect.Party{CACert: r.Backup.Secrets.Trusted(), Certificate: func() (*tls.Certificate, error) { return r.admin.TLS, nil }}
	for i, err := range party.SendAll(ctx, targets, addresses) {
		if err != nil {
			survivors.Unreached = append(survivors.Unreached, Unreached{Machine: targets[i].Machine, Why: err})
		} else {
			survivors.Told++
		}
	}
	return survivors
}
