package store

import (
	stderrors "errors"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Agents returns a release's agents, by architecture.
func (r Reader) Agents(cluster domain.Cluster, release string) ([]domain.Binary, error) {
	return records[domain.Binary](r, `SELECT record FROM binary WHERE name = ? ORDER BY arch`, cluster.BinaryOf(domain.AgentBinary, release))
}

// AgentFor returns the agent for a new machine of a model: that of the model's
// release, or for an architecture that came later, the cluster's. Where the
// cloud does not say what a machine runs on, it is taken to be the first.
func (r Reader) AgentFor(cluster domain.Cluster, model domain.Model, arch string) (domain.Binary, error) {
	agents, err := r.Agents(cluster, cluster.RolloutOf(model).Version)
	if err != nil {
		return domain.Binary{}, err
	}
	if agent, found := lists.Find(agents, func(b domain.Binary) bool { return b.Arch == arch || arch == "" }); found {
		return agent, nil
	}
	return r.Binary(domain.AgentBinary, arch)
}

// UnneededBinaries returns those of other releases that nothing refers to.
func (r Reader) UnneededBinaries() ([]domain.Binary, error) {
	binaries, err := records[domain.Binary](r, `SELECT record FROM binary WHERE instr(name, '@') ORDER BY name, arch`)
	if err != nil || len(binaries) == 0 {
		return nil, err
	}
	cluster, err := r.Cluster()
	if err != nil {
		return nil, err
	}
	models, err := r.Models()
	if err != nil {
		return nil, err
	}
	binaries = slices.DeleteFunc(binaries, func(b domain.Binary) bool {
		name, release := b.Name.Split()
		lagging := slices.ContainsFunc(models, func(m domain.Model) bool { return m.Rollout.Version == release })
		return release == cluster.Upgrade.Version || name == domain.AgentBinary && lagging
	})
	if len(binaries) == 0 {
		return nil, nil
	}
	// The user data of a machine that is booting may name any agent.
	if booting, err := r.exists(`SELECT 1 FROM attempt WHERE phase IN (?, ?) LIMIT 1`, domain.Acquired, domain.Booting); booting || err != nil {
		return nil, err
	}
	return binaries, nil
}

// archesInUse returns the architectures of the instances that the cluster holds.
func (r Reader) archesInUse() ([]string, error) {
	return records[string](r, `SELECT DISTINCT json_quote(coalesce(record ->> '$.instance.Hardware.Arch', ''))
		FROM attempt WHERE phase IN (?, ?, ?) ORDER BY 1`, domain.Acquired, domain.Booting, domain.Joined)
}

func (tx *tx) deleteBinary(binary domain.Binary) error {
	// Each controller's assignment lists the binaries.
	tx.noteChange(Settings(), Controllers())
	return tx.exec(`DELETE FROM binary WHERE name = ? AND arch = ?`, binary.Name, binary.Arch)
}

func (tx *tx) renameBinary(binary domain.Binary, name domain.BinaryName) error {
	err := tx.deleteBinary(binary)
	binary.Name = name
	return stderrors.Join(err, tx.putBinary(binary))
}

func archesOf(binaries []domain.Binary) []string {
	return lists.Map(binaries, func(binary domain.Binary) string { return binary.Arch })
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(one string) bool { return slices.Contains(some, one) })
}
