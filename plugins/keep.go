package plugins

// Spares reports whether Release must leave alone an instance that bears a mark,
// though the caller's claim holds it. The caller's records may be older than the
// order to keep it, as after a restore.
//
// It is for a provider that is no [Adopter], where Keep also stands in for
// adoption and so gives way to a surrender. An Adopter spares whatever bears Keep.
func Spares(borne, release Mark) bool { return borne.Keep && release.Tenure != Surrendered }
