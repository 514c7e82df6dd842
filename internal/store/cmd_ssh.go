package store

import (
	"strings"

	"github.com/muster-ha/muster/internal/config"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/sshkeys"
	"github.com/muster-ha/muster/plugins"
)

func init() {
	register[ReportHostKeys]()
	register[ChangeSSHKeys]()
	audited(func(c ChangeSSHKeys, changes sshkeys.Changes) Deed {
		deed := Deed{Action: "add-ssh-key", Model: c.Model, Details: details("added", fingerprints(changes.Added), "removed", fingerprints(changes.Removed))}
		if len(c.Add) == 0 {
			deed.Action = "remove-ssh-key"
		}
		return deed
	})
}

// ReportHostKeys records the SSH host keys of an agent's instance.
type ReportHostKeys struct {
	Claim plugins.Claim `json:"claim"`
	Keys  []string      `json:"keys"`
}

// Kind implements Command.
func (ReportHostKeys) Kind() Kind { return "report-host-keys" }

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
}

// Kind implements Command.
func (ChangeSSHKeys) Kind() Kind { return "change-ssh-keys" }

func (c ChangeSSHKeys) apply(tx *tx) (sshkeys.Changes, error) {
	setting, err := tx.Setting(c.Model)
	if err != nil {
		return sshkeys.Changes{}, err
	}
	keys, changes, err := sshkeys.Edit(sshkeys.List(setting.Model.EffectiveConfig(setting.Cluster)[sshkeys.ConfigKey]), c.Add, c.Remove)
	text := strings.Join(sshkeys.Lines(keys), "\n")
	switch {
	case err != nil:
		return changes, domain.Invalidf("model %q: %v", setting.Model.Name, err)
	case len(changes.Added) > 0 && len(text) > maxSSHKeysSize:
		return changes, domain.Invalidf("model %q would have %d KiB of keys, and the limit is %d KiB", setting.Model.Name, len(text)>>10, maxSSHKeysSize>>10)
	case len(changes.Added)+len(changes.Removed) == 0:
		return changes, nil
	}
	setting.Model.Config, _ = ConfigChange{Set: config.Values{sshkeys.ConfigKey: text}}.on(setting.Model.Config)
	return changes, tx.putModel(setting.Model)
}

func fingerprints(keys []sshkeys.Key) string {
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = key.Fingerprint
	}
	return strings.Join(texts, ", ")
}
