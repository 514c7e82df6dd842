package teardown

import (
	stderrors "errors"
	"fmt"
	"slices"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/clientstore"
)

const ledgerRecord = "ledger"

// Book is a controller's ledger, and its place in the client's files.
type Book struct {
	Ledger
	store *clientstore.Store
	name  string
	// mu guards Claims while several drivers are at work.
	mu sync.Mutex
}

// Begin records a new controller with its ledger.
func Begin(store *clientstore.Store, controller clientstore.Controller, ledger Ledger) (*Book, error) {
	if err := store.Add(controller); err != nil {
		return nil, err
	}
	book := &Book{Ledger: ledger, store: store, name: controller.Name}
	if err := book.Save(); err != nil {
		return nil, stderrors.Join(err, book.Forget())
	}
	return book, nil
}

// Open reads a controller's ledger. It is empty if this client did not make
// the controller, or was stopped before it could claim anything.
func Open(store *clientstore.Store, controller clientstore.Controller) (*Book, error) {
	book := &Book{store: store, name: controller.Name}
	err := store.ReadRecord(controller.Name, ledgerRecord, &book.Ledger)
	if errors.Is(err, clientstore.ErrNotFound) {
		book.Ledger = Ledger{Cluster: controller.UUID, Stage: Running}
		if len(controller.Addresses) == 0 {
			book.Stage = Bootstrapping
		}
	} else if err != nil {
		return book, err
	}
	// The names are only shown, so a damaged record of them stops nothing.
	book.ModelNames, _ = readModelNames(store, controller.Name)
	return book, nil
}

// Name returns the controller's name on this client.
func (b *Book) Name() string { return b.name }

// Save makes the ledger durable.
func (b *Book) Save() error {
	if err := b.checkName(); err != nil {
		return err
	}
	return b.store.WriteRecord(b.name, ledgerRecord, b.Ledger)
}

// has reports whether a claim is one that the file has. A listing may show a second
// instance under the same claim, and that one's release says nothing of the first.
func (b *Book) has(claim Claim) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.Claims, func(c Claim) bool {
		return c.Claim == claim.Claim && c.DoubtUntil.Equal(claim.DoubtUntil) && (c.Instance == "" || c.Instance == claim.Instance)
	})
}

// saveClaim writes a claim to the file if it is still needed, and otherwise takes it out.
// The rest of the file stays as it is, since another command may have updated a cloud.
func (b *Book) saveClaim(claim Claim, needed bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit := func(l *Ledger) {
		if needed {
			l.Put(claim)
		} else {
			l.Drop(claim.Claim)
		}
	}
	edit(&b.Ledger)
	if err := b.checkName(); err != nil {
		return err
	}
	var saved Ledger
	return b.store.ChangeRecord(b.name, ledgerRecord, &saved, func() { edit(&saved) })
}

// Update changes the controller's own record.
func (b *Book) Update(change func(*clientstore.Controller)) error {
	if err := b.checkName(); err != nil {
		return err
	}
	return b.store.Update(b.name, change)
}

// Forget removes the controller from the client's files, if it is still there.
func (b *Book) Forget() error {
	switch err := b.checkName(); {
	case errors.Is(err, clientstore.ErrNotFound):
		return nil
	case err != nil:
		return err
	}
	return b.store.Remove(b.name)
}

// checkName guards a cluster that has taken the name while a slow command ran.
func (b *Book) checkName() error {
	controller, err := b.store.Controller(b.name)
	if err == nil && controller.UUID != b.Cluster {
		return fmt.Errorf("controller %q %w: the name now belongs to another", b.name, clientstore.ErrNotFound)
	}
	return err
}
