package queue

import (
	"slices"

	"postern/models"
)

// ClaimedBatch is the deliveries that one request carries.
type ClaimedBatch struct {
	ID models.ID
	// Members are in the order of their events.
	Members []Claim
}

// ListMemberIDs returns nil if b is nil.
func (b *ClaimedBatch) ListMemberIDs() (ids []models.DeliveryID) {
	if b != nil {
		for _, member := range b.Members {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// CountDataBytes returns the size of the data of every event in c.
func (c *Claim) CountDataBytes() int {
	total := len(c.Data)
	if c.Batch != nil {
		for _, member := range c.Batch.Members {
			total += len(member.Data)
		}
	}
	return total
}

// DiscardData frees the data of every event in c.
func (c *Claim) DiscardData() {
	c.Data = nil
	if c.Batch != nil {
		for i := range c.Batch.Members {
			c.Batch.Members[i].Data = nil
		}
	}
}

// appendMember adds member to the claim of its batch, which it starts if member is the first. Of the members'
// counts, the lowest apply to the request, so that none gets fewer attempts than it would alone.
func appendMember(claims []Claim, indexByBatch map[models.ID]int, batchID models.ID, member Claim) []Claim {
	index, found := indexByBatch[batchID]
	if !found {
		index, indexByBatch[batchID] = len(claims), len(claims)
		claims = append(claims, member)
		claims[index].Data, claims[index].Batch = nil, &ClaimedBatch{ID: batchID}
	}
	claim := &claims[index]
	claim.Batch.Members = append(claim.Batch.Members, member)
	claim.RoundAttemptCount = min(claim.RoundAttemptCount, member.RoundAttemptCount)
	claim.ExpiredLeaseCount = min(claim.ExpiredLeaseCount, member.ExpiredLeaseCount)
	return claims
}

// expandBatches returns one outcome for each delivery.
func expandBatches(outcomes []Outcome) []Outcome {
	if !slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.MemberIDs != nil }) {
		return outcomes
	}
	var expanded []Outcome
	for _, outcome := range outcomes {
		if outcome.MemberIDs == nil {
			expanded = append(expanded, outcome)
		}
		for _, id := range outcome.MemberIDs {
			outcome.ID = id
			expanded = append(expanded, outcome)
		}
	}
	return expanded
}

// mergeBatchResults reduces the results for expandBatches(outcomes) to one for each of outcomes.
// A batch has the result of its first member, or RowLocked if any member has.
func mergeBatchResults(outcomes []Outcome, results []RecordResult) []RecordResult {
	if len(results) == len(outcomes) {
		return results
	}
	merged := make([]RecordResult, len(outcomes))
	for i := range outcomes {
		count := max(1, len(outcomes[i].MemberIDs))
		if merged[i] = results[0]; slices.Contains(results[:count], RowLocked) {
			merged[i] = RowLocked
		}
		results = results[count:]
	}
	return merged
}
