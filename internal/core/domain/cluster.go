package domain

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/plugins"
)

// ControllerModelName is the model that holds the controller machines.
const ControllerModelName = "controller"

// Cluster is the one record about the cluster as a whole.
type Cluster struct {
	UUID plugins.ClusterID `json:"uuid"`
	Name string            `json:"name"`
	// Generation starts at 1, and grows with each recovery or restore.
	Generation uint64 `json:"generation"`
	// Regenerated is when the last recovery or restore was.
	Regenerated     time.Time     `json:"regenerated,omitzero"`
	ControllerModel ModelUUID     `json:"controller-model"`
	Config          config.Values `json:"config,omitempty"`
	// ModelDefaults apply to every model whose own config does not override them.
	ModelDefaults config.Values `json:"model-defaults,omitempty"`
	// KeyOwners says whose the SSH keys in ModelDefaults are.
	KeyOwners KeyOwners `json:"key-owners,omitempty"`
	// Version is the release that every controller has reached.
	Version    string  `json:"version"`
	Upgrade    Upgrade `json:"upgrade,omitzero"`
	Destroying bool    `json:"destroying,omitempty"`
}

// Settings reads the controller config.
func (c Cluster) Settings() config.ControllerSettings { return config.ControllerOf(c.Config) }

// Mark returns the mark for an attempt's instance.
func (c Cluster) Mark(attempt Attempt) plugins.Mark {
	return plugins.Mark{
		Cluster:    c.UUID,
		Generation: c.Generation,
		Claim:      attempt.Claim,
		Tenure:     attempt.Tenure,
		Model:      string(attempt.Machine.Model),
		Machine:    string(attempt.Machine.ID),
	}
}

// MarkedMachine returns the machine that a mark names. It checks nothing, and there may be no such machine.
func MarkedMachine(mark plugins.Mark) MachineKey {
	return MachineKey{Model: ModelUUID(mark.Model), ID: MachineID(WithLock(mark, false).Machine)}
}

// NeverUsed reports whether it is certain that no agent joined from an attempt's
// instance. An earlier generation's records may have missed a join.
func (c Cluster) NeverUsed(attempt Attempt) bool {
	return attempt.KeyDigest == "" && attempt.Tenure == plugins.Acquired && attempt.Began.After(c.Regenerated)
}

// Secrets are the cluster's keys, kept apart from the records that get shown.
type Secrets struct {
	CACert string `json:"ca-cert"`
	CAKey  string `json:"ca-key"`
	// TokenKey signs join tokens.
	TokenKey []byte `json:"token-key"`
	// SSHKey, in OpenSSH's PEM form, is what controllers log in to hosts with.
	SSHKey string `json:"ssh-key"`
	// Next is what replaces the CA and the token key, during a rotation. It needs format 2.
	Next *Authority `json:"next,omitempty"`
}

// Model is a set of machines with its own numbers, config and constraints.
type Model struct {
	UUID        ModelUUID         `json:"uuid"`
	Name        string            `json:"name"`
	Life        Life              `json:"life"`
	Cloud       CloudName         `json:"cloud"`
	Config      config.Values     `json:"config,omitempty"`
	Constraints constraints.Value `json:"constraints,omitzero"`
	// Rollout names a release while the model lags behind the controllers.
	Rollout Rollout `json:"rollout,omitzero"`
	// KeyOwners says whose the SSH keys in Config are.
	KeyOwners KeyOwners `json:"key-owners,omitempty"`
	// GivenCredential is the CredentialDigest of the last credential that one of its units read.
	GivenCredential Digest `json:"given-credential,omitempty"`
	// CredentialInDoubt is set by a restore or a recovery, which may have lost a later GivenCredential.
	CredentialInDoubt bool `json:"credential-in-doubt,omitempty"`
}

// EffectiveConfig returns the cluster's model defaults, overridden by the model's own config.
func (m Model) EffectiveConfig(cluster Cluster) config.Values {
	values := config.Values{}
	maps.Copy(values, cluster.ModelDefaults)
	maps.Copy(values, m.Config)
	return values
}

// Settings reads the model's effective config.
func (m Model) Settings(cluster Cluster) config.ModelSettings {
	return config.ModelOf(m.EffectiveConfig(cluster))
}

// Cloud is a cloud that the cluster provisions in. It holds a credential.
type Cloud struct {
	Name        CloudName           `json:"name"`
	Spec        plugins.Cloud       `json:"spec"`
	Description plugins.Description `json:"description"`
	Spaces      []plugins.Space     `json:"spaces,omitempty"`
}

// CheckSpaces refuses any name that is not one of the cloud's spaces.
func (c Cloud) CheckSpaces(names ...string) error {
	known := c.SpaceNames()
	for _, name := range names {
		switch {
		case name == "" || slices.Contains(known, name):
		case len(known) == 0:
			return NotValidf("space %q not found: cloud %q has no spaces", name, c.Name)
		default:
			return NotValidf("space %q not found: cloud %q has %s (reload-spaces reads them again)", name, c.Name, JoinIDs(known))
		}
	}
	return nil
}

// CheckConstraints refuses constraints that name a space the cloud lacks.
func (c Cloud) CheckConstraints(value constraints.Value) error {
	if !slices.Contains(c.Description.Constraints, "spaces") {
		return nil
	}
	spaces := value.Plugin().Spaces
	return c.CheckSpaces(slices.Concat(spaces.Include, spaces.Exclude)...)
}

// Ignored returns the keys of the constraints that the cloud does not honour.
func (c Cloud) Ignored(value constraints.Value) []string {
	return value.Without(c.Description.Constraints...).Keys()
}

// BinaryName is the file name of the agent or of a plugin.
type BinaryName string

// AgentBinary is the name of the agent.
const AgentBinary BinaryName = plugins.AgentBinary

// PluginBinary returns the name of the plugin for a type of cloud.
func PluginBinary(cloudType string) BinaryName { return BinaryName("muster-provider-" + cloudType) }

// Binary is a program that every controller holds, outside the log.
type Binary struct {
	Name   BinaryName `json:"name"`
	Arch   string     `json:"arch"`
	SHA256 Digest     `json:"sha256"`
	Size   int64      `json:"size"`
}

// Access is what a user may do on the controller and in every model.
type Access string

// Superuser may do everything.
const Superuser Access = "superuser"

// AdminUser is the user that bootstrap creates.
const AdminUser UserName = "admin"

// User is someone who may call the API.
type User struct {
	Name   UserName `json:"name"`
	Access Access   `json:"access"`
	// Grants need format 2.
	Grants Grants `json:"grants,omitempty"`
	// Credentials are the certificates that are still good.
	Credentials []CredentialID `json:"credentials"`
	// Suspension is set from a restore until an admin enables or resets the user.
	Suspension *Suspension `json:"suspension,omitempty"`
}

// Seed is the state that a cluster starts from. The bootstrapping client
// writes it, and the first controller makes it the first entry of the log.
type Seed struct {
	Cluster  Cluster  `json:"cluster"`
	Secrets  Secrets  `json:"secrets"`
	Model    Model    `json:"model"`
	Cloud    Cloud    `json:"cloud"`
	Admin    User     `json:"admin"`
	Binaries []Binary `json:"binaries"`
	// AdminKey is the digest of the key in Admin's certificate. It is stored from format 2.
	AdminKey Digest `json:"admin-key,omitempty"`
	// FirstModel, from format 2, is a model to start with besides the controller's.
	FirstModel *Model `json:"first-model,omitempty"`
	// Machine is machine 0: its Key, Cloud, Base, Constraints and Placement.
	Machine Machine `json:"machine"`
	// Attempt is how the client got it: its Claim, Candidate and Instance,
	// with addresses.
	Attempt Attempt `json:"attempt"`
}
