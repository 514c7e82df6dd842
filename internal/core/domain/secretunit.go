package domain

// SecretID identifies a secret. Its URI is "secret:" and the id.
type SecretID string

// SecretEvent says what a secret hook is about.
type SecretEvent struct {
	ID       SecretID `json:"id"`
	Label    string   `json:"label,omitempty"`
	Revision int      `json:"revision,omitempty"`
}

// UnitSecrets is what an agent is told of the secrets that a unit owns or reads. It has no content.
type UnitSecrets struct{}

// SecretProgress is what a unit's secret hooks have seen.
type SecretProgress struct{}

// SecretChanges is what one hook did to secrets.
type SecretChanges struct{}
