package store

import (
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/sshkeys"
)

// keyOwnersFormat is the first that records whose each SSH key is.
const keyOwnersFormat = 2

// CheckKeyOwners refuses a cluster that cannot yet record whose a key is.
func (r Reader) CheckKeyOwners() error {
	owned, err := r.HasFormat(keyOwnersFormat)
	if err == nil && !owned {
		return domain.Conflictf(`SSH keys have no owners until "muster upgrade-controller" has finished`)
	}
	return err
}

// KeyRing is one list of SSH keys, a model's or the model defaults', with their owners.
type KeyRing struct {
	Keys   []sshkeys.Key
	Owners domain.KeyOwners
}

func keyRingOf(values config.Values, owners domain.KeyOwners) KeyRing {
	return KeyRing{Keys: sshkeys.List(values[sshkeys.ConfigKey]), Owners: owners}
}

// KeyRing returns the keys that the model's machines get: its own, or else the defaults.
func (s ModelContext) KeyRing() KeyRing {
	if _, own := s.Model.Config[sshkeys.ConfigKey]; own {
		return keyRingOf(s.Model.Config, s.Model.KeyOwners)
	}
	return defaultKeys(s.Cluster)
}

func defaultKeys(cluster domain.Cluster) KeyRing {
	return keyRingOf(cluster.ModelDefaults, cluster.KeyOwners)
}

func (k KeyRing) has(key sshkeys.Key) bool {
	return slices.ContainsFunc(k.Keys, func(own sshkeys.Key) bool { return own.Fingerprint == key.Fingerprint })
}

// replaced returns a ring of other keys. Those that k has keep their owners,
// and the rest are the given user's.
func (k KeyRing) replaced(keys []sshkeys.Key, user domain.UserName) KeyRing {
	next := KeyRing{Keys: keys, Owners: domain.KeyOwners{}}
	for _, key := range keys {
		if !k.has(key) {
			next.share(key, user)
		} else if owners := k.Owners[key.Fingerprint]; len(owners) > 0 {
			next.Owners[key.Fingerprint] = slices.Clone(owners)
		}
	}
	return next
}

// share makes a user one of a key's owners. The cluster's own commands have no user.
func (k KeyRing) share(key sshkeys.Key, user domain.UserName) {
	if owners := k.Owners[key.Fingerprint]; user != "" && !slices.Contains(owners, user) {
		k.Owners[key.Fingerprint] = append(owners, user)
	}
}

// without returns the ring with no key that is the user's alone, and all the keys
// that the user owned.
func (k KeyRing) without(user domain.UserName) (rest KeyRing, owned []sshkeys.Key) {
	rest.Owners = domain.KeyOwners{}
	for _, key := range k.Keys {
		owners := k.Owners[key.Fingerprint]
		others := slices.DeleteFunc(slices.Clone(owners), func(owner domain.UserName) bool { return owner == user })
		if len(others) < len(owners) {
			owned = append(owned, key)
		}
		if len(others) > 0 {
			rest.Owners[key.Fingerprint] = others
		}
		if len(others) > 0 || len(owners) == 0 {
			rest.Keys = append(rest.Keys, key)
		}
	}
	return rest, owned
}

// ownersIn returns the owners of the keys in some config that a user has just
// set. The keys that were in effect before keep theirs, and the rest are that user's.
func (tx *tx) ownersIn(values config.Values, before KeyRing, user domain.UserName) domain.KeyOwners {
	if !tx.atFormat(keyOwnersFormat) {
		return nil
	}
	return before.replaced(sshkeys.List(values[sshkeys.ConfigKey]), user).Owners
}

// keyRing returns the keys in effect in a model, or for "" the defaults.
func (tx *tx) keyRing(model domain.ModelUUID) (KeyRing, error) {
	if model == "" {
		cluster, err := tx.Cluster()
		return defaultKeys(cluster), err
	}
	info, err := tx.ModelContext(model)
	return info.KeyRing(), err
}

// putKeyRing sets a model's own keys, or for "" the defaults.
func (tx *tx) putKeyRing(uuid domain.ModelUUID, ring KeyRing) error {
	change := ConfigChange{Set: config.Values{sshkeys.ConfigKey: strings.Join(sshkeys.Lines(ring.Keys), "\n")}}
	if uuid == "" {
		cluster, err := tx.Cluster()
		if err != nil {
			return err
		}
		cluster.ModelDefaults, _ = change.on(cluster.ModelDefaults)
		cluster.KeyOwners = ring.Owners
		return tx.putCluster(cluster)
	}
	model, err := tx.Model(uuid)
	if err != nil {
		return err
	}
	model.Config, _ = change.on(model.Config)
	model.KeyOwners = ring.Owners
	return tx.putModel(model)
}

// takeKeysOf ends a user's ownership of keys, in the defaults and in every model.
// It returns the keys that they owned, and those of them that have gone.
func (tx *tx) takeKeysOf(user domain.UserName) (owned, removed []domain.UserKey, err error) {
	return tx.takeKeysFrom(user, func(domain.ModelUUID) bool { return true })
}

// takeKeysFrom is takeKeysOf for some of the lists.
func (tx *tx) takeKeysFrom(user domain.UserName, from func(list domain.ModelUUID) bool) (owned, removed []domain.UserKey, err error) {
	models, err := tx.Models()
	if err != nil {
		return nil, nil, err
	}
	lists := []domain.ModelUUID{""}
	for _, model := range models {
		if len(model.KeyOwners) > 0 {
			lists = append(lists, model.UUID)
		}
	}
	for _, list := range lists {
		ring, err := tx.keyRing(list)
		if err != nil {
			return nil, nil, err
		}
		rest, theirs := ring.without(user)
		if len(theirs) == 0 || !from(list) {
			continue
		}
		for _, key := range theirs {
			owned = append(owned, domain.UserKey{Model: list, Line: key.Line})
			if !rest.has(key) {
				removed = append(removed, domain.UserKey{Model: list, Line: key.Line})
			}
		}
		if err := tx.putKeyRing(list, rest); err != nil {
			return nil, nil, err
		}
	}
	return owned, removed, nil
}

// giveKeysBack undoes takeKeysOf in the models that are left, and returns the
// keys that it had to add.
func (tx *tx) giveKeysBack(user domain.UserName, keys []domain.UserKey) (added []domain.UserKey, err error) {
	for _, of := range keys {
		ring, err := tx.keyRing(of.Model)
		if domain.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		key, err := sshkeys.Parse(of.Line)
		if err != nil {
			return nil, domain.NotValidf("a key of user %q: %v", user, err)
		}
		list := ring.Keys
		if !ring.has(key) {
			list, added = append(list, key), append(added, of)
		}
		ring = ring.replaced(list, user)
		ring.share(key, user)
		if err := tx.putKeyRing(of.Model, ring); err != nil {
			return nil, err
		}
	}
	return added, nil
}

// userFingerprints names each key once, for the audit log.
func userFingerprints(keys []domain.UserKey) string {
	var ring KeyRing
	for _, of := range keys {
		if key, err := sshkeys.Parse(of.Line); err == nil && !ring.has(key) {
			ring.Keys = append(ring.Keys, key)
		}
	}
	return fingerprints(ring.Keys)
}
