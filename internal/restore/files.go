package restore

import (
	"errors"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/clientstore"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/teardown"
)

// clientFiles are the client's record and ledger while a restore runs. The
// book holds only claims that the restore may release: never an old controller's.
type clientFiles struct {
	book *teardown.Book
	// record and ledger are as they were. A new record has no name.
	record clientstore.Controller
	ledger teardown.Ledger
}

func (r *Restore) openFiles() (files clientFiles, err error) {
	ledger := teardown.Ledger{
		Cluster: r.Cluster.UUID, Generation: r.Cluster.Generation, ControllerModel: r.Cluster.ControllerModel,
		Stage: teardown.Running, Clouds: map[domain.CloudName]teardown.Cloud{}, SSHKey: r.Backup.Secrets.SSHKey,
	}
	for _, cloud := range r.Backup.Clouds {
		ledger.Clouds[cloud.Name] = teardown.Cloud{Type: cloud.Description.Type, Spec: cloud.Spec}
	}
	ledger.Clouds[r.cloud.Name] = teardown.Cloud{Type: r.cloud.Description.Type, Spec: r.cloud.Spec, Credential: r.CredentialName}

	files.record, err = r.store.Controller(r.Name)
	if errors.Is(err, clientstore.ErrNotFound) {
		record := clientstore.Controller{Name: r.Name, CurrentModel: r.Backup.Model.Name}
		r.describe(&record, r.Backup.APIAddresses)
		files.book, err = teardown.Begin(r.store, record, ledger)
		return files, err
	} else if err != nil {
		return files, err
	}
	if files.book, err = teardown.Open(r.store, files.record); err != nil {
		return files, err
	}
	files.ledger = files.book.Ledger
	for name, cloud := range maps.Clone(ledger.Clouds) {
		switch saved := files.ledger.Clouds[name]; {
		case cloud.Credential != "":
		case saved.Delegated:
			// The backup has the controllers' way in, which only the client's own can revoke.
			ledger.Clouds[name] = saved
		default:
			cloud.Credential = saved.Credential
			ledger.Clouds[name] = cloud
		}
	}
	if files.ledger.Stage == teardown.Running {
		ledger.Claims = slices.DeleteFunc(slices.Clone(files.ledger.Claims), func(c teardown.Claim) bool { return c.Seeded })
	}
	files.book.Ledger = ledger
	return files, files.book.Save()
}

// describe makes a record that of the restored cluster's admin.
func (r *Restore) describe(record *clientstore.Controller, addresses []string) {
	record.UUID, record.Addresses, record.CurrentModel = r.Cluster.UUID, addresses, r.Backup.Model.Name
	record.Cloud, record.CloudType, record.Region = string(r.cloud.Name), r.cloud.Description.Type, r.cloud.Spec.Region
	record.User, record.CACert, record.Cert, record.Key = string(domain.AdminUser), r.Backup.Secrets.CACert, r.admin.Cert, r.admin.Key
	if r.CredentialName != "" {
		record.Credential = r.CredentialName
	}
}

// abandonClaims leaves the book's claims for the next restore to release.
func (f clientFiles) abandonClaims() error {
	for i := range f.book.Claims {
		f.book.Claims[i].Seeded = false
	}
	return errors.Join(f.book.Save(), f.revertRecord())
}

// revert undoes all but the generation, which instances may have been marked with.
func (f clientFiles) revert() error {
	if f.record.Name == "" {
		return f.book.Forget()
	}
	f.ledger.Generation = f.book.Generation
	f.book.Ledger = f.ledger
	return errors.Join(f.book.Save(), f.revertRecord())
}

func (f clientFiles) revertRecord() error {
	if f.record.Name == "" {
		return nil
	}
	return f.book.Update(func(c *clientstore.Controller) { *c = f.record })
}
