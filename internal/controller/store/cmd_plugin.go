package store

import (
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func init() { register[AddPlugin]() }

// AddPlugin makes a binary that controllers hold already the plugin for a type
// of cloud. It returns the digest of the one that it replaces, if any.
type AddPlugin struct {
	Type        string              `json:"type"`
	Arch        string              `json:"arch"`
	SHA256      domain.Digest       `json:"sha256"`
	Size        int64               `json:"size"`
	Description plugins.Description `json:"description"`
}

// Kind implements Command.
func (AddPlugin) Kind() Kind { return "add-plugin" }

func (c AddPlugin) apply(tx *tx) (domain.Digest, error) {
	name := domain.PluginBinary(c.Type)
	previous, err := tx.Binary(name, c.Arch)
	if err != nil && !errors.Is(err, errors.NotFound) {
		return "", err
	}
	if err := tx.redescribe(c.Type, c.Description); err != nil {
		return "", err
	}
	// Each controller's assignment lists the binaries.
	tx.touch(Controllers())
	return previous.SHA256, tx.putBinary(domain.Binary{Name: name, Arch: c.Arch, SHA256: c.SHA256, Size: c.Size})
}

// storable returns a description as the state's format can hold it. Format 1 has no
// traits, and a replica of that format would drop them from its own copy of the row.
func (tx *tx) storable(description plugins.Description) (plugins.Description, error) {
	hasTraits, err := tx.HasFormat(2)
	if !hasTraits {
		description.Traits = plugins.Traits{}
	}
	return description, err
}

// stagePlugins records the descriptions that take effect when an upgrade finishes.
func (tx *tx) stagePlugins(descriptions []plugins.Description) (err error) {
	staged := slices.Clone(descriptions)
	for i := range staged {
		if staged[i], err = tx.storable(staged[i]); err != nil {
			return err
		}
	}
	return tx.putSingleton(stagedPluginsRecord, staged)
}

// redescribe gives the clouds of a type what their new plugin says of itself.
func (tx *tx) redescribe(cloudType string, description plugins.Description) error {
	clouds, err := tx.Clouds()
	for _, cloud := range clouds {
		if err == nil && cloud.Description.Type == cloudType {
			cloud.Description = description
			err = tx.putCloud(cloud)
		}
	}
	return err
}
