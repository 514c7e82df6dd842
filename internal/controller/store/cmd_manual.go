package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/cloudtraits"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
	"github.com/muster-ha/muster/plugins"
)

// AddHost records an enrolled host, and a machine to go on it.
type AddHost struct {
	Model domain.ModelUUID `json:"model"`
	// Target is user@host[:port], and HostKey is as in authorized_keys.
	Target  string `json:"target"`
	HostKey string `json:"host-key"`
	// Description is the manual provider's, for a cluster's first host.
	Description plugins.Description `json:"description"`
}

func (c AddHost) apply(tx *tx) (domain.Machine, error) {
	if _, err := tx.openModel(c.Model); err != nil {
		return domain.Machine{}, err
	}
	host, err := manualcloud.NewHost(c.Target, c.HostKey)
	if err != nil {
		return domain.Machine{}, domain.NotValidf("%v", err)
	}
	cloud, err := tx.ManualCloud()
	if err != nil {
		return domain.Machine{}, err
	}
	if err := tx.CheckHostFree(cloud.Name, host.Target); err != nil {
		return domain.Machine{}, err
	}
	// Storing the cloud as it is in use drops the hosts that have been given back.
	if cloud, err = tx.InUse(cloud); err != nil {
		return domain.Machine{}, err
	}
	cloud.Spec, cloud.Description = manualcloud.With(cloud.Spec, host), c.Description
	if err := tx.putCloud(cloud); err != nil {
		return domain.Machine{}, err
	}
	return tx.addMachine(c.Model, "", domain.Machine{Cloud: cloud.Name, Placement: host.Placement()})
}

// ManualCloud returns the cloud that enrolled hosts go in, which is not stored
// until it has had one.
func (r Reader) ManualCloud() (domain.Cloud, error) {
	clouds, err := r.Clouds()
	if err != nil {
		return domain.Cloud{}, err
	}
	if cloud, found := lists.Find(clouds, func(c domain.Cloud) bool { return c.Description.Traits.EnrolledHosts }); found {
		return cloud, nil
	}
	if slices.ContainsFunc(clouds, func(c domain.Cloud) bool { return c.Name == manualcloud.Name }) {
		return domain.Cloud{}, domain.Conflictf("hosts cannot be enrolled: a cloud of another type has the name %q", manualcloud.Name)
	}
	secrets, err := r.Secrets()
	return domain.Cloud{
		Name: manualcloud.Name, Spec: manualcloud.New(manualcloud.Name, secrets.SSHKey),
		Description: cloudtraits.Fill(plugins.Description{Type: manualcloud.Type}),
	}, err
}

// CheckHostFree refuses a host that a machine of any model is on.
func (r Reader) CheckHostFree(cloud domain.CloudName, target manualcloud.Target) error {
	machines, err := r.machinesOn(cloud)
	if err != nil {
		return err
	}
	for _, machine := range machines {
		if manualcloud.HostOf(machine) != target.ID() {
			continue
		}
		model, err := r.Model(machine.Key.Model)
		if err != nil {
			return err
		}
		return domain.Conflictf("%s is already machine %s of model %q", target.Name, machine.Key.ID, model.Name)
	}
	return nil
}

// InUse returns a cloud as its plugin is to be configured now. That is as it is
// stored, unless it is a manual cloud, whose hosts come and go with their machines.
func (r Reader) InUse(cloud domain.Cloud) (domain.Cloud, error) {
	if !cloud.Description.Traits.EnrolledHosts {
		return cloud, nil
	}
	machines, err := r.machinesOn(cloud.Name)
	if err != nil {
		return cloud, err
	}
	attempts, err := records[domain.Attempt](r, `SELECT record FROM attempt WHERE cloud = ? AND reserves IS NOT NULL`, cloud.Name)
	cloud.Spec = manualcloud.InUse(cloud.Spec, machines, attempts)
	return cloud, err
}

func (r Reader) machinesOn(cloud domain.CloudName) ([]domain.Machine, error) {
	return r.machines(`SELECT record FROM machine WHERE record ->> '$.cloud' = ?`, cloud)
}
