// Package maas is muster's provider for MAAS 3.3 and later.
//
// A claim is a node's agent_name, which MAAS stores with the allocation and
// reveals only through a list filter. The mark is a set of workload
// annotations. Neither is enough alone: MAAS drops the agent_name when a
// release begins, even one that then fails, and annotations can outlive the
// allocation that they were written for. ownership.go weighs the two.
//
// Nodes are matched here, not by MAAS, and allocated by system id. That is
// what lets a shortfall be explained, and keeps MAAS from composing a VM
// whenever it misses. compose.go holds the only request without a system id.
//
// A listing costs MAAS 35 ms for each node returned, and has no limit or paging.
// Nor is allocate's dry_run a way to ask: on a miss it composes a VM. So query.go
// has MAAS filter all that it can, listings.go runs each query once, cache.go
// remembers the answers, and search.go decides what must be asked again.
package maas
