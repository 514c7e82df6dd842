package domain

import "github.com/muster-ha/muster/plugins"

// Release is a version of muster that a restored cluster runs in place of the
// older one in its backup.
type Release struct {
	Version string `json:"version"`
	// Format is the newest format of state that it can run.
	Format int `json:"format"`
	// Binaries are its agents, and the plugins that replace the cluster's.
	Binaries []Binary `json:"binaries"`
	// Descriptions are what those plugins say of themselves.
	Descriptions []plugins.Description `json:"descriptions,omitempty"`
}
