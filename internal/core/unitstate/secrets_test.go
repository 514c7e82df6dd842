package unitstate_test

import (
	"strings"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// addsASecret is what a hook does to add one.
var addsASecret = unitstate.Outcome{Ending: unitstate.Succeeded, Changes: domain.UnitChanges{Secrets: &domain.SecretChanges{
	Secrets: map[domain.SecretID]domain.SecretChange{"id": {AddFor: "web", Edit: domain.SecretEdit{Content: domain.SecretContent{"key": []byte("value")}}}},
}}}

// applySecret makes an event such as "changed", "rotate 1h" or "lapses" happen.
func (w *world) applySecret(argument string) {
	secrets := &w.view.Goal.Secrets
	kind, wait, isLater := strings.Cut(argument, " ")
	if kind == "lapses" {
		*secrets = domain.UnitSecrets{Lapsed: secrets.Next.Hook}
		return
	}
	*secrets = domain.UnitSecrets{Next: domain.SecretHook{Hook: domain.Hook{Kind: domain.HookKind("secret-" + kind), Secret: domain.SecretEvent{ID: "id"}}}}
	if isLater {
		secrets.Next.Due = w.view.Now.Add(w.duration(wait))
	}
}

// commitSecrets has the controllers stop listing a secret hook that has run.
func (w *world) commitSecrets(commit domain.HookCommit) {
	if commit.Progress.Secrets.Count > w.view.Unit.Progress.Secrets.Count {
		w.view.Goal.Secrets = domain.UnitSecrets{}
	}
}
