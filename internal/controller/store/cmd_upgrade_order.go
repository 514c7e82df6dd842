package store

import (
	stderrors "errors"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// stagedPluginsRecord holds what the plugins of an upgrade say of themselves.
const stagedPluginsRecord singleton = "staged-plugins"

// OrderUpgrade records the release that the controllers are to run, in place of
// any earlier order. Controllers hold its binaries already.
type OrderUpgrade struct {
	Version string `json:"version"`
	// Format and Binaries may be left out for a release that the cluster runs or has staged.
	Format        int                   `json:"format,omitempty"`
	Binaries      []domain.Binary       `json:"binaries,omitempty"`
	Descriptions  []plugins.Description `json:"descriptions,omitempty"`
	HealthTimeout time.Duration         `json:"health-timeout,omitempty"`
}

// UpgradePlan is what an order comes to.
type UpgradePlan struct {
	From       string `json:"from"`
	FromFormat int    `json:"from-format"`
	ToFormat   int    `json:"to-format"`
	// Taken are the binaries that were new to the cluster, and of use to it.
	Taken         []domain.Binary `json:"taken,omitempty"`
	AddedArches   []string        `json:"added-arches,omitempty"`
	DroppedArches []string        `json:"dropped-arches,omitempty"`
	// Superseded is the release of the unfinished upgrade that was called off.
	Superseded string `json:"superseded,omitempty"`
}

func (c OrderUpgrade) apply(tx *tx) (plan UpgradePlan, err error) {
	cluster, err := tx.Cluster()
	if err != nil {
		return plan, err
	}
	if cluster.Destroying {
		return plan, domain.Conflictf("the controller is being destroyed")
	}
	plan.From = cluster.Version
	if plan.FromFormat, err = tx.Format(); err != nil {
		return plan, err
	}
	if plan.ToFormat, err = c.format(cluster, plan.FromFormat); err != nil {
		return plan, err
	}
	had, err := tx.Arches()
	if err != nil {
		return plan, err
	}
	if plan.Taken, err = c.stage(tx, cluster); err != nil {
		return plan, err
	}
	has, err := c.checkArches(tx, cluster, had)
	if err != nil {
		return plan, err
	}
	plan.AddedArches, plan.DroppedArches = without(has, had), without(had, has)

	upgrade := &cluster.Upgrade
	if upgrade.Version != c.Version && upgrade.Version != cluster.Version {
		plan.Superseded = upgrade.Version
	}
	if upgrade.Version != c.Version || len(c.Descriptions) > 0 {
		if err := tx.stagePlugins(c.Descriptions); err != nil {
			return plan, err
		}
	}
	upgrade.Rollout = domain.Rollout{Version: c.Version, Round: upgrade.Round + 1, HealthTimeout: c.HealthTimeout}
	// A controller that has the turn may be restarting already, so it keeps it.
	upgrade.Format, upgrade.Held, upgrade.Note = plan.ToFormat, upgrade.Turn != "", ""
	return plan, tx.putCluster(cluster)
}

// format returns the format that the release can run, unless it is too old for the state.
func (c OrderUpgrade) format(cluster domain.Cluster, present int) (int, error) {
	switch bare := len(c.Binaries) == 0; {
	case bare && c.Version == cluster.Version:
		return present, nil
	case bare && c.Version == cluster.Upgrade.Version:
		return cluster.Upgrade.Format, nil
	case bare:
		return 0, domain.NotFoundf("the controller does not hold release %s; give its archive", c.Version)
	case c.Format < present:
		return 0, domain.Conflictf("cannot go back to %s: it runs format %d at most, and the cluster's state is at format %d",
			c.Version, c.Format, present)
	case c.Version == cluster.Version && c.Format != present:
		return 0, c.otherBuild()
	default:
		return c.Format, nil
	}
}

func (c OrderUpgrade) otherBuild() error {
	return domain.Conflictf("machines run another build of %s; a new build needs a version of its own", c.Version)
}

// stage records the agents, and the plugins for types of cloud that the cluster
// has one for. It returns those that are new.
func (c OrderUpgrade) stage(tx *tx, cluster domain.Cluster) (taken []domain.Binary, err error) {
	stored, err := tx.Binaries()
	if err != nil {
		return nil, err
	}
	running := c.Version == cluster.Version
	if !running {
		if running, err = tx.exists(`SELECT 1 FROM machine WHERE record ->> '$.agent.version' = ? LIMIT 1`, c.Version); err != nil {
			return nil, err
		}
	}
	for _, binary := range c.Binaries {
		row := binary
		row.Name = cluster.BinaryOf(binary.Name, c.Version)
		i := slices.IndexFunc(stored, func(b domain.Binary) bool { return b.Name == row.Name && b.Arch == row.Arch })
		switch {
		case !slices.ContainsFunc(stored, func(b domain.Binary) bool { return b.Name == binary.Name }):
			// It is a plugin that this cluster does not use.
		case i >= 0 && stored[i] == row:
		case i >= 0 && binary.Name == domain.AgentBinary && running:
			return nil, c.otherBuild()
		case i >= 0 && c.Version == cluster.Version:
			// It came from add-plugin.
		default:
			taken = append(taken, binary)
			err = stderrors.Join(err, tx.putBinary(row))
		}
	}
	return taken, err
}

// checkArches returns the release's architectures, unless a machine has another.
func (c OrderUpgrade) checkArches(tx *tx, cluster domain.Cluster, had []string) ([]string, error) {
	agents, err := tx.Agents(cluster, c.Version)
	if err != nil {
		return nil, err
	}
	used, err := tx.archesInUse()
	if err != nil {
		return nil, err
	}
	if i := slices.Index(used, ""); i >= 0 && len(had) > 0 {
		used[i] = had[0]
	}
	has := archesOf(agents)
	if missing := slices.Compact(without(used, has)); len(missing) > 0 {
		return nil, domain.NotValidf("the cluster has machines of architecture %s; give that archive of %s too", domain.JoinIDs(missing), c.Version)
	}
	return has, nil
}

// OrderModelUpgrade has a model's machines upgrade to the controllers' release, and try
// again if they have failed to.
type OrderModelUpgrade struct {
	Model domain.ModelUUID `json:"model"`
	// Version, if set, is what the controllers must run.
	Version       string        `json:"version,omitempty"`
	HealthTimeout time.Duration `json:"health-timeout,omitempty"`
}

// ModelUpgradePlan is the release that a model was at, and the one it is to run.
type ModelUpgradePlan struct {
	From string `json:"from"`
	To   string `json:"to"`
}

func (c OrderModelUpgrade) apply(tx *tx) (ModelUpgradePlan, error) {
	info, err := tx.openModel(c.Model)
	if err != nil {
		return ModelUpgradePlan{}, err
	}
	cluster, model := info.Cluster, info.Model
	was := cluster.RolloutOf(model)
	plan := ModelUpgradePlan{From: was.Version, To: cluster.Version}
	switch {
	case cluster.Upgrade.Version != "":
		return plan, domain.Conflictf("the controllers' upgrade to %s has not finished; run upgrade-model once it has", cluster.Upgrade.Version)
	case c.Version != "" && c.Version != cluster.Version:
		return plan, domain.Conflictf("the controllers run %s, and a model can only follow them; for %s, run upgrade-controller first",
			cluster.Version, c.Version)
	}
	rollout := domain.Rollout{Round: was.Round + 1, HealthTimeout: c.HealthTimeout}
	if model.UUID == cluster.ControllerModel {
		cluster.Upgrade.Rollout = rollout
		return plan, tx.putCluster(cluster)
	}
	model.Rollout = rollout
	return plan, tx.putModel(model)
}
