package api

import (
	"context"
	"fmt"

	"github.com/muster-ha/muster/internal/controller/powerwatch"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

// checkSwitchesPower refuses machines whose cloud has no power calls. The store refuses containers.
func (s *OperationService) checkSwitchesPower(ctx context.Context, model domain.ModelUUID, ids []domain.MachineID) error {
	asked := map[domain.CloudName]bool{}
	for _, id := range ids {
		if id.IsContainer() {
			// Its cloud is its host's LXD, which has no record.
			continue
		}
		cloud, err := store.Read(ctx, s.Store, func(r store.Reader) (domain.Cloud, error) {
			machine, err := r.Machine(domain.MachineKey{Model: model, ID: id})
			if err != nil {
				return domain.Cloud{}, err
			}
			return r.Cloud(machine.Cloud)
		})
		switch {
		case err != nil:
			return err
		case asked[cloud.Name]:
			continue
		case cloud.Description.Traits.EnrolledHosts:
			return domain.NotValidf(`machine %s is a manual host, so muster cannot switch its power; do that by hand, or if it is up use "muster reboot"`, id)
		}
		err = s.Clouds.consult(ctx, cloud, func(_ context.Context, _ *pluginhost.Host, info pluginhost.Info) error {
			asked[cloud.Name] = info.Abilities.Power
			return nil
		})
		if err != nil {
			return err
		}
		if !asked[cloud.Name] {
			return domain.NotValidf(`machine %s is on cloud %q, whose %s plugin cannot switch its power; do that in the cloud, or give "muster add-plugin" a plugin that has the power calls`,
				id, cloud.Name, cloud.Description.Type)
		}
	}
	return nil
}

// noteAutoPowerCycles says when each machine that is down is to be power-cycled, or why it is not.
func (s *DoctorService) noteAutoPowerCycles(ctx context.Context, evidence *diagnosis.Evidence) error {
	if evidence.Stale {
		return nil
	}
	report, err := powerwatch.Judge(ctx, s.Store, s.Presence, s.Clock.Now())
	notes := map[domain.MachineKey]string{}
	for _, verdict := range report.Verdicts {
		notes[verdict.Machine.Key] = "it is not power-cycled automatically, because " + verdict.Hold
		if verdict.Hold == "" {
			notes[verdict.Machine.Key] = fmt.Sprintf("muster power-cycles it once it has stayed so for %s, with at most %d machines at a time",
				verdict.Machine.Policy.After, store.MaxAutoPowerCycles)
		}
	}
	for i, machine := range evidence.Machines {
		evidence.Machines[i].AutoPowerCycle = notes[machine.Key]
	}
	return err
}
