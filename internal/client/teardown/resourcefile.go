package teardown

import (
	stderrors "errors"
	"fmt"
	"slices"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/clientstore"
)

// resourcesRecord keeps the name that release 0.1.0 gave it.
const resourcesRecord = "ledger"

// ResourceFile is a controller's [Resources], as saved in the client's files.
type ResourceFile struct {
	Resources
	store *clientstore.Store
	name  string
	// mu guards Claims while several drivers are at work.
	mu sync.Mutex
}

// Begin records a new controller with its resources.
func Begin(store *clientstore.Store, controller clientstore.Controller, resources Resources) (*ResourceFile, error) {
	if err := store.Add(controller); err != nil {
		return nil, err
	}
	file := &ResourceFile{Resources: resources, store: store, name: controller.Name}
	if err := file.Save(); err != nil {
		return nil, stderrors.Join(err, file.Forget())
	}
	return file, nil
}

// Open reads a controller's resources. They are empty if this client did not make
// the controller, or was stopped before it could claim anything.
func Open(store *clientstore.Store, controller clientstore.Controller) (*ResourceFile, error) {
	file := &ResourceFile{store: store, name: controller.Name}
	err := store.ReadRecord(controller.Name, resourcesRecord, &file.Resources)
	if errors.Is(err, errors.NotFound) {
		file.Resources = Resources{Cluster: controller.UUID, Stage: Running}
		if len(controller.Addresses) == 0 {
			file.Stage = Bootstrapping
		}
	} else if err != nil {
		return file, err
	}
	// The names are only shown, so a damaged record of them stops nothing.
	file.ModelNames, _ = readModelNames(store, controller.Name)
	return file, nil
}

// Name returns the controller's name on this client.
func (f *ResourceFile) Name() string { return f.name }

// Save makes the resources durable.
func (f *ResourceFile) Save() error {
	if err := f.checkName(); err != nil {
		return err
	}
	return f.store.WriteRecord(f.name, resourcesRecord, f.Resources)
}

// has reports whether a claim is one that the file has. A listing may show a second
// instance under the same claim, and that one's release says nothing of the first.
func (f *ResourceFile) has(claim Claim) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.Claims, func(c Claim) bool {
		return c.Claim == claim.Claim && c.DoubtUntil.Equal(claim.DoubtUntil) && (c.Instance == "" || c.Instance == claim.Instance)
	})
}

// saveClaim writes a claim to the file if it is still needed, and otherwise takes it out.
// The rest of the file stays as it is, since another command may have updated a cloud.
func (f *ResourceFile) saveClaim(claim Claim, needed bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit := func(r *Resources) {
		if needed {
			r.Put(claim)
		} else {
			r.Drop(claim.Claim)
		}
	}
	edit(&f.Resources)
	if err := f.checkName(); err != nil {
		return err
	}
	var saved Resources
	return f.store.ChangeRecord(f.name, resourcesRecord, &saved, func() { edit(&saved) })
}

// Update changes the controller's own record.
func (f *ResourceFile) Update(change func(*clientstore.Controller)) error {
	if err := f.checkName(); err != nil {
		return err
	}
	return f.store.Update(f.name, change)
}

// Forget removes the controller from the client's files, if it is still there.
func (f *ResourceFile) Forget() error {
	switch err := f.checkName(); {
	case errors.Is(err, errors.NotFound):
		return nil
	case err != nil:
		return err
	}
	return f.store.Remove(f.name)
}

// checkName guards a cluster that has taken the name while a slow command ran.
func (f *ResourceFile) checkName() error {
	controller, err := f.store.Controller(f.name)
	if err == nil && controller.UUID != f.Cluster {
		return fmt.Errorf("controller %q %w: the name now belongs to another", f.name, errors.NotFound)
	}
	return err
}
