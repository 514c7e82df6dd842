package domain

import (
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
)

// HookKind is an event that a charm is told of.
type HookKind string

// The kinds of hook.
const (
	Install               HookKind = "install"
	Start                 HookKind = "start"
	ConfigChanged         HookKind = "config-changed"
	UpgradeCharm          HookKind = "upgrade-charm"
	UpdateStatus          HookKind = "update-status"
	LeaderElected         HookKind = "leader-elected"
	LeaderSettingsChanged HookKind = "leader-settings-changed"
	StorageAttached       HookKind = "storage-attached"
	StorageDetaching      HookKind = "storage-detaching"
	Stop                  HookKind = "stop"
	Remove                HookKind = "remove"

	RelationCreated  HookKind = "relation-created"
	RelationJoined   HookKind = "relation-joined"
	RelationChanged  HookKind = "relation-changed"
	RelationDeparted HookKind = "relation-departed"
	RelationBroken   HookKind = "relation-broken"

	SecretChanged HookKind = "secret-changed"
	SecretRotate  HookKind = "secret-rotate"
	SecretExpired HookKind = "secret-expired"
	SecretRemove  HookKind = "secret-remove"
)

// Hook is one event for a unit.
type Hook struct {
	Kind HookKind `json:"kind"`
	// Storage is set for the storage hooks.
	Storage StorageID `json:"storage,omitempty"`
	// Relation is set for the relation hooks, and Secret for the secret hooks.
	Relation RelationEvent `json:"relation,omitzero"`
	Secret   SecretEvent   `json:"secret,omitzero"`
}

// RelationEvent says what a relation hook is about.
type RelationEvent struct {
	ID RelationID `json:"id"`
	// Endpoint is the unit's own.
	Endpoint          string          `json:"endpoint"`
	RemoteApplication ApplicationName `json:"remote-application"`
	// RemoteUnit is "" in created and broken, and for a change to an application's data.
	RemoteUnit UnitName `json:"remote-unit,omitempty"`
	// Departing is set in departed.
	Departing UnitName `json:"departing,omitempty"`
}

// Name returns the hook's file name, such as "install" or "data-storage-attached".
func (h Hook) Name() string {
	if h.Storage != "" {
		return h.Storage.Name() + "-" + string(h.Kind)
	}
	if h.Relation.Endpoint != "" {
		return h.Relation.Endpoint + "-" + string(h.Kind)
	}
	return string(h.Kind)
}

// UnitGoal is all that a unit's hooks must come to have seen.
type UnitGoal struct {
	Dying bool  `json:"dying,omitempty"`
	Charm Stamp `json:"charm"`
	// Config covers the config, trust, the bindings and the machine's addresses.
	Config Stamp `json:"config"`
	// LeaderEpoch is 0 unless this unit leads.
	LeaderEpoch    uint64      `json:"leader-epoch,omitempty"`
	LeaderSettings Stamp       `json:"leader-settings"`
	Storage        []StorageID `json:"storage,omitempty"`
	Secrets        UnitSecrets `json:"secrets,omitzero"`
}

// UnitProgress is what a unit's hooks have seen. The agent's copy decides which hook is
// next. The controllers' copy tells people, and --wait, which hooks the unit still owes.
type UnitProgress struct {
	Installed bool `json:"installed,omitempty"`
	Started   bool `json:"started,omitempty"`
	Stopped   bool `json:"stopped,omitempty"`
	Removed   bool `json:"removed,omitempty"`
	// Boot is the machine's boot in which start last ran.
	Boot BootID `json:"boot,omitempty"`
	// Charm is what install or upgrade-charm last ran with, and CharmURL its name for people.
	Charm    Stamp  `json:"charm,omitempty"`
	CharmURL string `json:"charm-url,omitempty"`
	Config   Stamp  `json:"config,omitempty"`
	// LeaderEpoch is the last for which leader-elected ran.
	LeaderEpoch    uint64      `json:"leader-epoch,omitempty"`
	LeaderSettings Stamp       `json:"leader-settings,omitempty"`
	Storage        []StorageID `json:"storage,omitempty"`
	// Relations has those that the unit is in.
	Relations map[RelationID]RelationProgress `json:"relations,omitempty"`
	Secrets   SecretProgress                  `json:"secrets,omitzero"`
}

// Owed returns the next hook that brings a unit toward its goal, or false if it is there.
// A dying unit that owes none may be deleted. Time and reboots bring hooks too, but none is owed.
func (p UnitProgress) Owed(goal UnitGoal) (Hook, bool) {
	if goal.Dying {
		return p.owedByDying()
	}
	unattached, lacksStorage := lists.Find(goal.Storage, func(id StorageID) bool { return !slices.Contains(p.Storage, id) })
	attach := Hook{Kind: StorageAttached, Storage: unattached}
	// A restore can bring back to life a unit that has run some of its teardown hooks.
	installed, started := p.Installed && !p.Removed, p.Started && !p.Stopped
	secret, owesSecret := goal.Secrets.owed()
	switch {
	case !installed && lacksStorage:
		return attach, true
	case !installed:
		return Hook{Kind: Install}, true
	case p.Charm != goal.Charm:
		// The new files are in place for any hook, so the charm hears of them first.
		return Hook{Kind: UpgradeCharm}, true
	case goal.LeaderEpoch != 0 && p.LeaderEpoch != goal.LeaderEpoch:
		return Hook{Kind: LeaderElected}, true
	case goal.LeaderEpoch == 0 && p.LeaderSettings != goal.LeaderSettings:
		return Hook{Kind: LeaderSettingsChanged}, true
	case owesSecret && started:
		return secret, true
	case lacksStorage:
		return attach, true
	case p.Config != goal.Config:
		return Hook{Kind: ConfigChanged}, true
	case !started:
		return Hook{Kind: Start}, true
	}
	return Hook{}, false
}

func (p UnitProgress) owedByDying() (Hook, bool) {
	switch {
	case len(p.Storage) > 0:
		return Hook{Kind: StorageDetaching, Storage: p.Storage[0]}, true
	case p.Started && !p.Stopped:
		return Hook{Kind: Stop}, true
	case p.Installed && !p.Removed:
		return Hook{Kind: Remove}, true
	}
	return Hook{}, false
}

// After returns the progress once a hook has succeeded or been skipped. The goal is the
// one from when the hook began, and charmURL names the charm that it ran with.
func (p UnitProgress) After(hook Hook, goal UnitGoal, charmURL string) UnitProgress {
	switch hook.Kind {
	case Install:
		p = UnitProgress{Installed: true, Charm: goal.Charm, CharmURL: charmURL, Storage: p.Storage}
	case UpgradeCharm:
		p.Charm, p.CharmURL, p.Config = goal.Charm, charmURL, ""
	case LeaderElected:
		p.LeaderEpoch, p.LeaderSettings = goal.LeaderEpoch, goal.LeaderSettings
	case LeaderSettingsChanged:
		p.LeaderSettings = goal.LeaderSettings
	case ConfigChanged:
		p.Config = goal.Config
	case Start:
		p.Started, p.Stopped = true, false
	case StorageAttached:
		p.Storage = append(lists.Filter(p.Storage, func(id StorageID) bool { return id != hook.Storage }), hook.Storage)
	case StorageDetaching:
		p.Storage = lists.Filter(p.Storage, func(id StorageID) bool { return id != hook.Storage })
	case Stop:
		p.Stopped = true
	case Remove:
		p.Removed = true
	case SecretChanged, SecretRotate, SecretExpired, SecretRemove:
		p.Secrets = SecretProgress{Count: p.Secrets.Count + 1, Last: hook}
	}
	return p
}
