package scheduler

import (
	"iter"
	"time"

	"postern/models"
	"postern/models/contract"
	"postern/models/queue"
)

// buildMessage returns the message for the job's one delivery, or for all members of its batch.
func (j *job) buildMessage() contract.Message {
	toMessage := func(c *queue.Claim) contract.Message {
		message := models.NewMessage(j.target.Site, j.target.ID, c.ID, c.Event, c.OccurredAt, c.JobID, c.Data)
		message.RoundStart = c.RoundStart
		return message
	}
	batch := j.claim.Batch
	if batch == nil {
		return toMessage(&j.claim)
	}
	members := make([]contract.Message, len(batch.Members))
	for i := range batch.Members {
		members[i] = toMessage(&batch.Members[i])
	}
	return contract.NewBatchMessage(batch.ID.String(), members)
}

// listReports yields a report for each of the job's deliveries. A request is one attempt, so only the first
// member of a batch has its StartedAt.
func (j *job) listReports() iter.Seq[Report] {
	return func(yield func(Report) bool) {
		report := Report{Outcome: j.outcome, Target: j.target, Event: j.claim.Event}
		if !yield(report) {
			return
		}
		report.StartedAt = time.Time{}
		for i := 1; i < len(j.outcome.MemberIDs); i++ {
			if report.ID = j.outcome.MemberIDs[i]; j.claim.Batch != nil {
				report.Event = j.claim.Batch.Members[i].Event
			}
			if !yield(report) {
				return
			}
		}
	}
}
