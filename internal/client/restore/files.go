package restore

import (
	stderrors "errors"
	"maps"

	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// openFile saves the resources that a restore runs with, and returns those from before. The
// file holds only claims that the restore may release: never an old controller's.
func (r *Restore) openFile() (file *teardown.ResourceFile, before teardown.Resources, err error) {
	resources := teardown.Resources{
		Cluster: r.Cluster.UUID, Generation: r.Cluster.Generation, ControllerModel: r.Cluster.ControllerModel,
		Stage: teardown.Running, Clouds: map[domain.CloudName]teardown.Cloud{}, SSHKey: r.Backup.Secrets.SSHKey,
	}
	for _, cloud := range r.Backup.Clouds {
		resources.Clouds[cloud.Name] = teardown.Cloud{Type: cloud.Description.Type, Spec: cloud.Spec}
	}
	resources.Clouds[r.cloud.Name] = teardown.Cloud{Type: r.cloud.Description.Type, Spec: r.cloud.Spec, Credential: r.CredentialName}

	if r.known.Name == "" {
		record := clientstore.Controller{Name: r.Name, CurrentModel: r.Backup.Model.Name}
		r.describe(&record, r.Backup.APIAddresses)
		file, err = teardown.Begin(r.store, record, resources)
		return file, before, err
	}
	if file, err = teardown.Open(r.store, r.known); err != nil {
		return file, before, err
	}
	before = file.Resources
	for name, cloud := range maps.Clone(resources.Clouds) {
		switch saved := before.Clouds[name]; {
		case cloud.Credential != "":
		case saved.Delegated:
			// The backup has the controllers' way in, which only the client's own can revoke.
			resources.Clouds[name] = saved
		default:
			cloud.Credential = saved.Credential
			resources.Clouds[name] = cloud
		}
	}
	file.Resources = resources
	return file, before, file.Save()
}

// PredatesRotation reports whether this client has seen a CA of the cluster that the backup lacks.
func (r *Restore) PredatesRotation() bool {
	newest, err := pki.ParseCertificate(r.known.CACert)
	if err != nil {
		// The client does not know the cluster.
		return false
	}
	own, err := pki.ParseCertificate(r.Backup.Secrets.Newest().CACert)
	return err == nil && newest.NotBefore.After(own.NotBefore)
}

// describe makes a record that of the restored cluster's admin.
func (r *Restore) describe(record *clientstore.Controller, addresses []string) {
	record.UUID, record.Addresses = r.Cluster.UUID, addresses
	record.Cloud, record.CloudType, record.Region = string(r.cloud.Name), r.cloud.Description.Type, r.cloud.Spec.Region
	record.User, record.CACert, record.Cert, record.Key = string(domain.AdminUser), r.Backup.Secrets.Newest().CACert, r.admin.Cert, r.admin.Key
	record.Authority = ""
	if r.CredentialName != "" {
		record.Credential = r.CredentialName
	}
}

// revert undoes all but the generation, which instances may have been marked with.
func (r *Restore) revert(file *teardown.ResourceFile, before teardown.Resources) error {
	if r.known.Name == "" {
		return file.Forget()
	}
	before.Generation = file.Generation
	file.Resources = before
	return stderrors.Join(file.Save(), r.store.DeleteRecord(r.Name, handoverRecord))
}
