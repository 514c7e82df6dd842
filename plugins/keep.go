package plugins

// Spares reports whether Release must leave an instance alone because its stored
// mark has Keep, although the claim of the mark given to Release holds it. The caller
// may not know that an operator asked to keep the instance, as after a restore.
//
// It is for a provider that is not an [Adopter]. There muster sets Keep on adopted
// instances too, so a release with the tenure Surrendered overrides Keep. An Adopter
// leaves alone every instance whose mark has Keep.
func Spares(stored, release Mark) bool { return stored.Keep && release.Tenure != Surrendered }
