package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

type createdReceiver struct {
	ID        string
	PollToken string    `json:"poll_token"`
	CreatedAt time.Time `json:"created_at"`
}

// createReceiver takes the members of a JSON object, as a format and its arguments.
func (s *server) createReceiver(format string, args ...any) (created createdReceiver) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.postAPI("/receivers", "{"+fmt.Sprintf(format, args...)+"}")), &created))
	return created
}

type deliveryDetail struct {
	Event         string
	Attempts      int
	TraceID       string    `json:"trace_id"`
	AcceptedAt    time.Time `json:"accepted_at"`
	NextAttemptAt time.Time `json:"next_attempt_at"`
	AttemptLog    []struct {
		StartedAt time.Time `json:"started_at"`
	} `json:"attempt_log"`
}

func (s *server) getDelivery(id string) (delivery deliveryDetail) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.getBody(s.url+"/api/v1/sites/main/deliveries/"+id)), &delivery))
	return delivery
}

// connectToDatabase needs a shell from newExternalDatabaseShell.
func (sh shell) connectToDatabase() *pgx.Conn {
	const prefix = "POSTERN_DATABASE_URL="
	index := slices.IndexFunc(sh.env, func(variable string) bool { return strings.HasPrefix(variable, prefix) })
	conn, err := pgx.Connect(sh.t.Context(), strings.TrimPrefix(sh.env[index], prefix))
	require.NoError(sh.t, err)
	sh.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}
