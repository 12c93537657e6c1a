// Package database connects to PostgreSQL, migrates it, and holds the pool that every store shares.
package database

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"gorm.io/gorm/schema"

	"postern/migrations"
	"postern/models"
	"postern/models/dburl"
	"postern/models/sitelimit"
)

const (
	defaultPoolSize = 20
	minPoolSize     = 2
	connectTimeout  = 3 * time.Second
)

// DB is the database. GORM serves ordinary reads and writes; the hot path uses Pool directly.
type DB struct {
	Pool         *pgxpool.Pool
	SecretCipher *SecretCipher
	// Both use Pool. orm serves pages and API calls, and may hold only two fifths of the connections, so that blocked
	// requests cannot delay ingestion, sending, periodic jobs or CheckReady.
	orm, jobs  *gorm.DB
	heavyReads *sitelimit.Semaphore
}

// Open connects, migrates the schema, and checks secretKey (32 bytes in base64) against the database.
func Open(ctx context.Context, databaseURL, secretKey string) (*DB, error) {
	secretCipher, err := NewSecretCipher(secretKey)
	if err != nil {
		return nil, err
	}
	pool, err := connect(ctx, databaseURL)
	if err != nil {
		return nil, err
	}
	db := &DB{Pool: pool, SecretCipher: secretCipher}
	if err := db.prepare(ctx); err != nil {
		pool.Close()
		return nil, err
	}
	return db, nil
}

func connect(ctx context.Context, databaseURL string) (*pgxpool.Pool, error) {
	parsed, err := dburl.Parse(databaseURL)
	if err != nil {
		return nil, err
	}
	config, err := parsed.BuildPoolConfig()
	if err != nil {
		return nil, err
	}
	if parsed.Get("pool_max_conns") == "" {
		config.MaxConns = defaultPoolSize
	}
	if config.MaxConns < minPoolSize {
		return nil, fmt.Errorf("pool_max_conns in the database URL must be at least %d", minPoolSize)
	}
	config.PingTimeout = connectTimeout
	config.AfterConnect = setUpSession
	conn := config.ConnConfig
	// Unnamed statements pass through PgBouncer. The hot path's plans are cached by its SQL functions.
	conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.ValidateConnect == nil {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "postern"
	}
	return pgxpool.NewWithConfig(ctx, config)
}

func setUpSession(ctx context.Context, conn *pgx.Conn) error {
	// pgx would read times in the zone of the machine.
	conn.TypeMap().RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC}})
	// If this host becomes unreachable, the keepalives make PostgreSQL release its locks after 30 seconds instead of two
	// hours. Behind a pooler the PIDs differ and the session is shared, so it is left unchanged.
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	tag, err := conn.Exec(ctx, `
		SELECT set_config('tcp_keepalives_idle', '15', false), set_config('tcp_keepalives_interval', '5', false),
		       set_config('tcp_keepalives_count', '3', false)
		WHERE pg_backend_pid() = $1::bigint`, pgx.QueryExecModeExec, conn.PgConn().PID())
	conn.PgConn().CustomData()[isDirectKey] = tag.RowsAffected() == 1
	return err
}

// checkIsolation refuses the stricter levels: claiming, resending and pruning each take a lock, and
// must then see what was committed before it.
func (db *DB) checkIsolation(ctx context.Context) error {
	var level string
	if err := db.Pool.QueryRow(ctx, `SHOW transaction_isolation`).Scan(&level); err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	if level != "read committed" {
		return fmt.Errorf("the database starts transactions as %s: give Postern a role of its own, and run ALTER ROLE that_role SET default_transaction_isolation = 'read committed'", level)
	}
	return nil
}

func (db *DB) prepare(ctx context.Context) (err error) {
	if err := db.checkIsolation(ctx); err != nil {
		return err
	}
	if err := db.syncClock(ctx); err != nil {
		return fmt.Errorf("read the database's clock: %w", err)
	}
	requestPool, jobPool := stdlib.OpenDBFromPool(db.Pool), stdlib.OpenDBFromPool(db.Pool)
	requestConnections := max(1, int(db.Pool.Config().MaxConns)*2/5)
	requestPool.SetMaxOpenConns(requestConnections)
	db.heavyReads = newHeavyReadSemaphore(requestConnections)
	if db.orm, err = openGORM(requestPool); err != nil {
		return err
	}
	if db.jobs, err = openGORM(jobPool); err != nil {
		return err
	}
	if err := migrations.Apply(ctx, jobPool, migrations.SecretKey{Cipher: db.SecretCipher, Fingerprint: db.SecretCipher.Fingerprint}); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	_, err = db.Pool.Exec(ctx, `INSERT INTO postern.installation (secret_key_fingerprint) VALUES ($1) ON CONFLICT DO NOTHING`, db.SecretCipher.Fingerprint)
	if err != nil {
		return err
	}
	return db.CheckReady(ctx)
}

func openGORM(pool *sql.DB) (*gorm.DB, error) {
	return gorm.Open(postgres.New(postgres.Config{Conn: pool}), &gorm.Config{
		Logger:                 logger.Discard, // the others print bound values, secrets included
		NamingStrategy:         schema.NamingStrategy{TablePrefix: "postern."},
		NowFunc:                models.GetDatabaseTime,
		SkipDefaultTransaction: true,
		TranslateError:         true,
		DisableAutomaticPing:   true,
		// pgx caches each statement's result columns, so SELECT * would fail once a newer replica adds a column.
		QueryFields: true,
	})
}

// CheckReady returns an error unless the database responds, and suits this process's schema version and secret key.
func (db *DB) CheckReady(ctx context.Context) error {
	var minSchemaVersion int
	if err := db.Pool.QueryRow(ctx, `SELECT postern.min_schema_version()`).Scan(&minSchemaVersion); err != nil {
		return err
	}
	if err := migrations.CheckVersion(minSchemaVersion); err != nil {
		return err
	}
	return db.SecretCipher.CheckFingerprint(db.jobs.WithContext(ctx).Raw(`SELECT secret_key_fingerprint FROM postern.installation`))
}

// Close releases the connections.
func (db *DB) Close() {
	for _, orm := range []*gorm.DB{db.orm, db.jobs} {
		if sqlDB, err := orm.DB(); err == nil {
			_ = sqlDB.Close()
		}
	}
	db.Pool.Close()
}
