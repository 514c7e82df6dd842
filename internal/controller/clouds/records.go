package clouds

import (
	"slices"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// fewestSentinels keeps a look from resting on a single instance, which may be gone or locked.
const fewestSentinels = 3

// Records are what a cluster's state says of its instances.
type Records struct {
	Controllers domain.Controllers
	Attempts    []domain.Attempt
}

// ReadRecords reads them.
func ReadRecords(r store.Reader) (records Records, err error) {
	if records.Controllers, err = r.Controllers(); err != nil {
		return records, err
	}
	records.Attempts, err = r.Attempts()
	return records, err
}

// Sentinels returns the attempts whose instances are read for signs of a newer
// generation, which leaves its first on the controllers'. Where a cloud has few of
// those, the oldest machines make up the number, the controller model's first.
func (r Records) Sentinels(cloud domain.CloudName) (sentinels []domain.Attempt) {
	consider := func(of domain.Attempt) {
		running := of.Phase.Watched() && of.Instance.ID != "" && !of.Lost
		chosen := slices.ContainsFunc(sentinels, func(a domain.Attempt) bool { return a.Claim == of.Claim })
		if of.Cloud == cloud && !of.Machine.ID.IsContainer() && running && !chosen {
			sentinels = append(sentinels, of)
		}
	}
	for _, controller := range r.Controllers.Machines {
		consider(controller.Attempt)
	}
	for _, anyModel := range []bool{false, true} {
		for _, of := range r.Attempts {
			if len(sentinels) >= fewestSentinels {
				return sentinels
			}
			if of.Phase == domain.Joined && (anyModel || of.Machine.Model == r.Controllers.Cluster.ControllerModel) {
				consider(of)
			}
		}
	}
	return sentinels
}

// InstanceIDs returns those that some attempts have on record.
func InstanceIDs(attempts []domain.Attempt) (ids []plugins.InstanceID) {
	for _, of := range attempts {
		if of.Instance.ID != "" {
			ids = append(ids, of.Instance.ID)
		}
	}
	return ids
}
