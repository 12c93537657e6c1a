# PostgreSQL and two replicas, on ports 8080 and 8081 of this machine. In this directory, once:
#
#   (umask 077; set -C; printf 'POSTGRES_PASSWORD=%s\nPOSTERN_SECRET_KEY=%s\n' \
#     "$(openssl rand -hex 24)" "$(openssl rand -base64 32)" >.env)
#   docker compose up --build
#
# Keep .env: receiver secrets cannot be read without its key.
name: postern

x-replica: &replica
  build:
    context: ../..
    dockerfile: docs/deploy/Dockerfile
  environment:
    POSTERN_DATABASE_URL: postgres://postern:${POSTGRES_PASSWORD:?make .env as compose.yaml shows}@postgres/postern?sslmode=disable
    POSTERN_SECRET_KEY: ${POSTERN_SECRET_KEY:?make .env as compose.yaml shows}
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 5m # the requests in flight finish and are recorded
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  postern-1:
    <<: *replica
    ports: ["127.0.0.1:8080:8080"]

  postern-2:
    <<: *replica
    ports: ["127.0.0.1:8081:8080"]

  postgres:
    image: postgres:15-bookworm # a new major version needs a backup and a restore
    command: [postgres, -c, shared_buffers=256MB, -c, max_wal_size=4GB, -c, jit=off]
    environment:
      POSTGRES_USER: postern
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make .env as compose.yaml shows}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    healthcheck:
      # Over TCP, on which the temporary server that initialises a new volume does not listen.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postern]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  postgres:
