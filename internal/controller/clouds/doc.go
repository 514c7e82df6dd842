// Package clouds is how a controller uses its clouds.
//
// A [Pool] runs one plugin for each cloud in use. A [Gate] lets a change through only
// while this controller provably leads, and only while the cloud shows no sign of a newer
// generation of the cluster. A [Ledger] is the store as the attempt driver sees it.
package clouds
