package main

import (
	"encoding/json"
	"hash/crc32"
	"slices"
	"uuid"

	"postern/models"
)

const batchTemplate = `{"ids":{{events[*].id}},"data":{{events[*].data}}}`

// batchSettings make both the time limits and max_events end batches under the suite's load.
var batchSettings = models.Batch{QuietSeconds: 0.05, MaxWaitSeconds: 0.2, MaxEvents: 200}

// recordBatch records each member's arrival. A batch id must always come with the same body, whose events are oldest first.
func (s *recordingReceiver) recordBatch(batchID uuid.UUID, body []byte, acknowledged bool) {
	var batch struct {
		IDs  []uuid.UUID
		Data []json.RawMessage
	}
	err := json.Unmarshal(body, &batch)
	if err != nil || len(batch.IDs) == 0 || len(batch.IDs) != len(batch.Data) || len(batch.IDs) > batchSettings.MaxEvents ||
		!slices.IsSortedFunc(batch.IDs, uuid.UUID.Compare) {
		s.tracker.findings.addViolation(invalidBatch, "batch %s: %.200q", batchID, body)
		return
	}
	checksum := crc32.ChecksumIEEE(body)
	if first, _ := s.checksumsByBatch.LoadOrStore(batchID, checksum); first != checksum {
		s.tracker.findings.addViolation(changedBatch, "batch %s: %.200q", batchID, body)
	}
	for i, id := range batch.IDs {
		s.tracker.recordArrival(s.number, id, batch.Data[i], acknowledged)
	}
}
