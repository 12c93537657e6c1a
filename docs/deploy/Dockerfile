# From the repository's root:
#
#   docker build -f docs/deploy/Dockerfile -t postern .
#   docker run --init --stop-timeout 300 -p 127.0.0.1:8080:8080 -v postern:/var/lib/postern postern
#
# The image has PostgreSQL 15 for the private database, and the client programs of 18,
# which back up and restore any server from 15 to 18.

FROM golang:1.27-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /postern ./cmd/postern

# The server stays at 15, so a rebuilt image still opens existing data. The script adds
# the PostgreSQL project's own package repository, since Debian 12 has no later client.
FROM debian:bookworm-slim
ARG DEBIAN_FRONTEND=noninteractive
RUN mkdir -p /etc/postgresql-common/createcluster.d \
 && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/postern.conf \
 && apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl postgresql-common \
 && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y \
 && apt-get install -y --no-install-recommends postgresql-15 postgresql-client-18 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/postern postern \
 && install -d -o postern -g postern -m 0700 /var/lib/postern
COPY --from=build /postern /usr/local/bin/postern

USER 10001:10001
ENV POSTERN_DATA_DIR=/var/lib/postern POSTERN_LISTEN=0.0.0.0:8080
VOLUME /var/lib/postern
EXPOSE 8080
HEALTHCHECK --interval=10s --start-period=60s CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["postern"]
CMD ["serve"]
