package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"postern/cmd/internal/gctuning"
	"postern/models/localdb"
	"postern/web/httpserver"
)

const (
	roleWeb       keyword = "web"
	roleScheduler keyword = "scheduler"
	roleAll       keyword = "all"
)

type serveCommand struct {
	Demo      bool      `help:"Add the site demo, with local receivers and a slow stream of example events."`
	Role      keyword   `enum:"web,scheduler,all" default:"all" help:"web accepts events and serves the pages, scheduler sends, all does both."`
	Retention retention `default:"30d" help:"How long the history is kept: 30d, 12h, 2 weeks, or forever."`

	Listen       string         `group:"Serving" default:"127.0.0.1:8080" help:"The address of the API and the pages. Port 0 selects a free one."`
	PublicURL    publicURL      `group:"Serving" placeholder:"URL" help:"Where browsers reach Postern, for the links that it generates. It may have a path."`
	TrustedProxy []addressRange `group:"Serving" placeholder:"CIDR" help:"A reverse proxy whose X-Forwarded-For is trusted. Repeatable."`
	TLSCert      string         `group:"Serving" type:"path" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain, which is reloaded when it is renewed."`
	TLSKey       string         `group:"Serving" type:"path" placeholder:"FILE" help:"The certificate's PEM key."`

	OIDC     oidcFlags     `embed:"" group:"Signing in"`
	Egress   egressFlags   `embed:"" group:"Sending"`
	Database databaseFlags `embed:"" group:"Database"`

	MetricsListen string     `group:"Monitoring" placeholder:"HOST:PORT" help:"Serve Prometheus metrics here, without a key. Default: nowhere."`
	Pprof         bool       `group:"Monitoring" help:"Also serve Go's profiles there, under /debug/pprof/."`
	LogFormat     keyword    `group:"Monitoring" enum:"text,json" default:"text" help:"text or json, on standard error."`
	LogLevel      slog.Level `group:"Monitoring" default:"info" help:"debug, info, warn or error."`
}

func (*serveCommand) Help() string {
	return `With no --database-url it runs a private PostgreSQL in the data directory. Until there is a user, it prints a link that creates the first. Ctrl-C or SIGTERM finishes the requests and attempts in flight; a second signal exits immediately.

Example:

	postern serve --demo`
}

// Validate is called by the parser.
func (c *serveCommand) Validate() error {
	switch {
	case c.Pprof && c.MetricsListen == "":
		return errors.New("--pprof needs --metrics-listen, where it is served")
	case c.Demo && c.Role != roleAll:
		return errors.New("--demo needs both the pages and the scheduler: omit --role")
	case c.Demo && c.Egress.Proxy != "":
		return errors.New("--demo sends to loopback, which a proxy cannot reach: omit --proxy")
	}
	return nil
}

// Run binds the addresses before it starts a database, so that an invalid flag has no side effect.
func (c *serveCommand) Run(ctx context.Context) error {
	go gctuning.Run(ctx)
	p := &process{serveCommand: c, log: c.newLogger()}
	certificate, err := c.loadCertificate(p.log)
	if err != nil {
		return err
	}
	if err := c.OIDC.initClient(); err != nil {
		return err
	}
	if p.httpServer, err = httpserver.Listen(c.Listen, certificate, p.log); err != nil {
		return fmt.Errorf("%w: if another `postern serve` has that address, stop it; or choose another --listen", err)
	}
	defer p.httpServer.Close()
	if c.MetricsListen != "" {
		if p.metricsServer, err = httpserver.Listen(c.MetricsListen, nil, p.log); err != nil {
			return fmt.Errorf("--metrics-listen: %w", err)
		}
		defer p.metricsServer.Close()
	}
	err = c.Database.withDatabase(ctx, localdb.Options{Exclusive: true, Log: p.log}, func(db database) error {
		return p.serve(ctx, db)
	})
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil // a signal arrived during start-up
	}
	return err
}

func (c *serveCommand) newLogger() *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// loadCertificate returns nil for plain HTTP.
func (c *serveCommand) loadCertificate(log *slog.Logger) (*httpserver.Certificate, error) {
	if c.TLSCert == "" && c.TLSKey == "" {
		return nil, nil
	}
	if c.TLSCert == "" || c.TLSKey == "" {
		return nil, errors.New("give both --tls-cert and --tls-key, or neither")
	}
	certificate, err := httpserver.LoadCertificate(c.TLSCert, c.TLSKey, log)
	if err != nil {
		return nil, fmt.Errorf("read --tls-cert and --tls-key: %w", err)
	}
	return certificate, nil
}
