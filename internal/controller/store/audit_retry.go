package store

import "github.com/muster-ha/muster/internal/core/domain"

// retryEntries splits the audit entry of a RetryProvisioning, which refuses
// machines one by one. There is an entry for those that were retried, if any
// were, and one for each reason why others were not.
func retryEntries(whole AuditEntry, envelope Envelope, outcome Outcome) ([]AuditEntry, error) {
	if outcome.Refusal != nil {
		var command RetryProvisioning
		err := unmarshal(envelope.Body, &command)
		whole.Machines = command.IDs
		return []AuditEntry{whole}, err
	}
	var retries []Retry
	if err := unmarshal(outcome.Result, &retries); err != nil || len(retries) == 0 {
		return []AuditEntry{whole}, err
	}
	var entries []AuditEntry
	byReason := map[string]int{}
	for _, retry := range retries {
		i, seen := byReason[retry.Refusal]
		if !seen {
			entry := whole
			if entry.Machines = nil; retry.Refusal != "" {
				entry.Refusal = &domain.Refusal{Kind: domain.RefusedConflict, Message: retry.Refusal}
			}
			i, byReason[retry.Refusal] = len(entries), len(entries)
			entries = append(entries, entry)
		}
		entries[i].Machines = append(entries[i].Machines, retry.ID)
	}
	return entries, nil
}
