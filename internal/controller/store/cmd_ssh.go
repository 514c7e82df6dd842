package store

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/sshkeys"
	"github.com/muster-ha/muster/plugins"
)

// ReportHostKeys records the SSH host keys of an agent's instance.
type ReportHostKeys struct {
	Claim plugins.Claim `json:"claim"`
	Keys  []string      `json:"keys"`
}

func (c ReportHostKeys) apply(tx *tx) (Done, error) {
	machine, _, err := tx.Holder(c.Claim)
	if err != nil {
		return Done{}, err
	}
	return Done{}, tx.put(c, `REPLACE INTO host_keys (model, machine, record) VALUES (?, ?, ?)`, machine.Key.Model, machine.Key.ID)
}

// HostKeys returns the host keys of a machine's present instance.
func (r Reader) HostKeys(machine domain.Machine) ([]string, error) {
	report, err := record[ReportHostKeys](r, nil, `SELECT record FROM host_keys WHERE model = ? AND machine = ?`, machine.Key.Model, machine.Key.ID)
	if err != nil || report.Claim != machine.Claim {
		return nil, err
	}
	return report.Keys, nil
}

// maxSSHKeysSize keeps the keys well inside what user data may carry.
const maxSSHKeysSize = 256 << 10

// ChangeSSHKeys edits a model's authorized-keys, so that two operators who do
// so at once lose neither's change. The model stops inheriting the default.
type ChangeSSHKeys struct {
	Model domain.ModelUUID `json:"model"`
	Add   []sshkeys.Key    `json:"add,omitempty"`
	// Remove holds fingerprints and comments.
	Remove []string `json:"remove,omitempty"`
	// For is whose the added keys are, if not the caller's.
	For domain.UserName `json:"for,omitempty"`
}

func (c ChangeSSHKeys) apply(tx *tx) (sshkeys.Changes, error) {
	info, err := tx.ModelContext(c.Model)
	if err != nil {
		return sshkeys.Changes{}, err
	}
	before := info.KeyRing()
	keys, changes, err := sshkeys.Edit(before.Keys, c.Add, c.Remove)
	text := strings.Join(sshkeys.Lines(keys), "\n")
	switch {
	case err != nil:
		return changes, domain.NotValidf("model %q: %v", info.Model.Name, err)
	case len(changes.Added) > 0 && len(text) > maxSSHKeysSize:
		return changes, domain.NotValidf("model %q would have %d KiB of keys, and the limit is %d KiB", info.Model.Name, len(text)>>10, maxSSHKeysSize>>10)
	}
	owners, err := c.owners(tx, before, keys)
	if err != nil {
		return changes, err
	}
	if len(changes.Added)+len(changes.Removed) == 0 && maps.EqualFunc(owners, before.Owners, slices.Equal) {
		return changes, nil
	}
	return changes, tx.putKeyRing(c.Model, KeyRing{Keys: keys, Owners: owners})
}

// owners returns whose the keys are after the change.
func (c ChangeSSHKeys) owners(tx *tx, before KeyRing, keys []sshkeys.Key) (domain.KeyOwners, error) {
	if !tx.atFormat(keyOwnersFormat) {
		return nil, nil
	}
	owner := cmp.Or(c.For, tx.origin.User)
	if owner != tx.origin.User {
		// Such a key would outlast the sender's own access.
		if err := tx.checkSuperuser("add a key for another user"); err != nil {
			return nil, err
		}
	}
	// The keys of a user who has been removed meanwhile would never go.
	user, err := tx.User(owner)
	switch {
	case owner == "":
	case err != nil:
		return nil, err
	case len(user.Credentials) == 0 && user.Suspension != nil:
		return nil, domain.Conflictf(`user %q is suspended; first run "muster enable-user %s"`, owner, owner)
	}
	after := before.replaced(keys, owner)
	for _, key := range c.Add {
		// A key with no owner may be anyone's, so it is given one only by name.
		if c.For != "" || len(after.Owners[key.Fingerprint]) > 0 {
			after.share(key, owner)
		}
	}
	return after.Owners, nil
}

func fingerprints(keys []sshkeys.Key) string {
	return strings.Join(lists.Map(keys, func(key sshkeys.Key) string { return key.Fingerprint }), ", ")
}
