// Package backup reads and writes backup archives. It needs no cgo.
//
// An archive is a tar file, optionally inside age's encryption, of exactly:
//
//	manifest.json      what a client needs to restore it, and the checksums of the rest
//	manifest.sha256    the manifest's own checksum
//	state.db           a snapshot of the state, which only musterd opens
//	binaries/<sha256>  the agent, the plugins, the charms and their resources, in the manifest's order
package backup

import (
	"net/netip"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Format is the newest version of the archive. It adds charms and resources, and an
// archive that has none is written as oldestFormat, which release 0.1.0 reads.
const Format, oldestFormat = 2, 1

// URLPath is where the API serves an archive.
const URLPath = "/backup"

// Manifest describes the state in an archive. It holds the cluster's keys.
type Manifest struct {
	Format  int            `json:"format"`
	Taken   time.Time      `json:"taken"`
	Cluster domain.Cluster `json:"cluster"`
	Secrets domain.Secrets `json:"secrets"`
	// Model is the controller model, and Clouds are those of all models.
	Model  domain.Model   `json:"model"`
	Clouds []domain.Cloud `json:"clouds"`
	// ModelNames are those of all models. Release 0.1.0 left them out.
	ModelNames map[domain.ModelUUID]string `json:"model-names,omitempty"`
	// CallTimeout is the longest provider-call-timeout of any model. Release 0.1.0 left it out.
	CallTimeout time.Duration `json:"call-timeout,omitempty"`
	// Controller is the machine that a new controller is modelled on.
	Controller   domain.Machine `json:"controller"`
	APIAddresses []string       `json:"api-addresses"`
	// NextNumbers are the numbers that each model's next machine would get.
	NextNumbers map[domain.ModelUUID]int `json:"next-numbers"`
	Machines    []Machine                `json:"machines"`
	State       Content                  `json:"state"`
	Binaries    []domain.Binary          `json:"binaries"`
	// Quarantined are the nodes that a new controller may not take.
	Quarantined []domain.NodeName `json:"quarantined,omitempty"`
	// CharmFiles are the charms and resources in use.
	CharmFiles []Content `json:"charm-files,omitempty"`
}

// Machine is where to look for a machine's agent.
type Machine struct {
	Key domain.MachineKey `json:"key"`
	// Claim is "" for a machine that had no attempt.
	Claim     plugins.Claim `json:"claim,omitempty"`
	Addresses []netip.Addr  `json:"addresses,omitempty"`
	// Unfinished means that it was being provisioned or removed.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Content identifies a file.
type Content struct {
	SHA256 domain.Digest `json:"sha256"`
	Size   int64         `json:"size"`
}

// Cloud returns the controllers' cloud.
func (m Manifest) Cloud() domain.Cloud {
	cloud, _ := lists.Find(m.Clouds, func(c domain.Cloud) bool { return c.Name == m.Model.Cloud })
	return cloud
}

// Arches returns the architectures that the archive has an agent for.
func (m Manifest) Arches() []string {
	var arches []string
	for _, binary := range m.Binaries {
		if binary.Name == domain.AgentBinary {
			arches = append(arches, binary.Arch)
		}
	}
	return arches
}

// entry is a file that follows the manifest.
type entry struct {
	name string
	Content
}

func (m Manifest) entries() []entry {
	entries := []entry{{stateName, m.State}}
	listed := map[domain.Digest]bool{}
	binaries := lists.Map(m.Binaries, func(b domain.Binary) Content { return Content{b.SHA256, b.Size} })
	for _, file := range append(binaries, m.CharmFiles...) {
		if !listed[file.SHA256] {
			listed[file.SHA256] = true
			entries = append(entries, entry{binariesPrefix + string(file.SHA256), file})
		}
	}
	return entries
}

func (m Manifest) check() error {
	switch {
	case m.Cluster.UUID == "" || m.Cluster.Generation == 0:
		return errors.New("it names no cluster")
	case m.Model.UUID == "" || m.Model.UUID != m.Cluster.ControllerModel || m.Cloud().Name == "":
		return errors.New("it lacks the controller model or its cloud")
	case len(m.Arches()) == 0:
		return errors.Errorf("it lists no %s", domain.AgentBinary)
	}
	for _, file := range m.entries() {
		if _, err := domain.ParseDigest(string(file.SHA256)); err != nil {
			return err
		}
	}
	return nil
}
