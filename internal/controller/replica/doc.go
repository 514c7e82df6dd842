// Package replica is one controller's copy of the state, kept by raft.
//
// Any replica takes any write or linearizable read, and passes it to the leader.
// Replicas talk on their own port, over mutual TLS, and know each other by member
// id. An address is looked up at each dial, so it can change without a change of
// raft's configuration.
//
// # Invariants
//
// The store holds only committed entries, applied in order, each once. It is
// disposable: [Open] rebuilds it from the latest snapshot and the entries known to
// be committed, and it skips those when raft applies them again. From then on only
// raft's state machine goroutine writes to it.
//
// A member id names one log. The log's file is named for the id, so a member that
// has lost its log, and with it the record of its votes, comes back as a new member.
//
// Stored bytes are checked before use. An entry or a snapshot that fails its check
// is neither applied nor sent to another member.
//
// Damage, or a failure to write or to apply, stops the replica; no entry is ever
// skipped. Once it has stopped, raft can start no write to the log, the term, the vote
// or a snapshot, and every connection is closed before raft sees the error. To the
// other members that is a crash.
//
// [Replica.Propose] reports success only after the entry is committed and the
// local store has applied it. [Replica.Sync] returns nil only after the local store
// has applied every write that any replica acknowledged before the call.
// [Replica.CatchUp] does the same, and adds nothing to the log.
//
// There is at most one [Leadership] at a time. It is published only after a barrier
// in its term, so its store has every entry that an earlier leader committed. Its
// commands carry its term, and the store refuses one that is appended in another.
//
// A replica whose rows differ from those of a majority of the voters is stopped, and
// marked so that it will not open again. This holds from format 2, and from the
// comparison that finds the difference. With no majority, nobody is stopped.
//
// # Not promised
//
// A write that fails may still take effect, unless it was refused or failed with a
// [NoQuorumError] whose MayApply is false. A write with no request id may be sent
// twice, and so take effect twice, or be refused after it has taken effect.
//
// Raft's term and vote have no checksum. Nor has an entry that release 0.1.0 wrote,
// until the next start gives it one.
//
// [Replica.Store] and [Replica.Leader] may be out of date by any amount. So may a
// Leadership: a frozen leader learns of its successor only when it wakes. Only
// [Leadership.Confirm], [Leadership.Verify] or a committed command shows that the term
// was still current.
package replica
