package store

import (
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// AddPlugin makes a binary that controllers hold already the plugin for a type
// of cloud. It returns the digest of the one that it replaces, if any.
type AddPlugin struct {
	Type        string              `json:"type"`
	Arch        string              `json:"arch"`
	SHA256      domain.Digest       `json:"sha256"`
	Size        int64               `json:"size"`
	Description plugins.Description `json:"description"`
}

func (c AddPlugin) apply(tx *tx) (domain.Digest, error) {
	name := domain.PluginBinary(c.Type)
	previous, err := tx.Binary(name, c.Arch)
	if err != nil && !domain.IsNotFound(err) {
		return "", err
	}
	if err := tx.updateDescriptions(c.Type, c.Description); err != nil {
		return "", err
	}
	// Each controller's assignment lists the binaries.
	tx.noteChange(Controllers())
	return previous.SHA256, tx.putBinary(domain.Binary{Name: name, Arch: c.Arch, SHA256: c.SHA256, Size: c.Size})
}

// storable returns a description as the state's format can hold it. Format 1 has no
// traits, and a replica of that format would drop them from its own copy of the row.
func (tx *tx) storable(description plugins.Description) plugins.Description {
	if !tx.atFormat(2) {
		description.Traits = plugins.Traits{}
	}
	return description
}

// stagePlugins records the descriptions that take effect when an upgrade finishes.
func (tx *tx) stagePlugins(descriptions []plugins.Description) error {
	return tx.putSingleton(stagedPluginsRecord, lists.Map(descriptions, tx.storable))
}

// updateDescriptions gives the clouds of a type what their new plugin says of itself.
func (tx *tx) updateDescriptions(cloudType string, description plugins.Description) error {
	clouds, err := tx.Clouds()
	for _, cloud := range clouds {
		if err == nil && cloud.Description.Type == cloudType {
			cloud.Description = description
			err = tx.putCloud(cloud)
		}
	}
	return err
}
