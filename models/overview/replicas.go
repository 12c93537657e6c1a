package overview

import (
	"context"
	"time"

	"gorm.io/gorm"

	"postern/models"
)

const (
	// HeartbeatInterval is how often a replica calls RecordHeartbeat.
	HeartbeatInterval = 10 * time.Second
	heartbeatTimeout  = 3 * HeartbeatInterval
)

// Replica is a running `serve`, or one that stopped without a shutdown within the last hour.
type Replica struct {
	ID        models.ID `json:"id"`
	Hostname  string    `json:"hostname"`
	Role      string    `json:"role"`
	Version   string    `json:"version"`
	StartedAt time.Time `json:"started_at"`
	SeenAt    time.Time `json:"seen_at"`
	Alive     bool      `json:"alive" jsonschema:"True if seen_at is within the last 30 seconds."`
}

// RecordHeartbeat stores replica's ID, Hostname, Role and Version with the database's time. It deletes the other
// replicas that have sent no heartbeat for an hour.
func (s *Store) RecordHeartbeat(ctx context.Context, replica Replica) error {
	err := s.db.ExecJob(ctx, `
		INSERT INTO postern.replicas (id, hostname, role, version) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET seen_at = now()`, replica.ID, replica.Hostname, replica.Role, replica.Version)
	if err != nil {
		return err
	}
	return s.db.DeleteInBatches(ctx, "replicas", `seen_at < now() - interval '1 hour' ORDER BY id`)
}

// DeleteReplica removes a replica that is shutting down.
func (s *Store) DeleteReplica(ctx context.Context, id models.ID) error {
	return s.db.ExecJob(ctx, `DELETE FROM postern.replicas WHERE id = $1`, id)
}

func listReplicas(tx *gorm.DB) (replicas []Replica, err error) {
	err = tx.Raw(`
		SELECT id, hostname, role, version, started_at, seen_at, seen_at > now() - make_interval(secs => ?) AS alive
		FROM postern.replicas ORDER BY alive DESC, hostname, started_at`, heartbeatTimeout.Seconds()).Scan(&replicas).Error
	return replicas, err
}
