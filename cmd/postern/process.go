package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"postern/cmd/postern/internal/telemetry"
	"postern/models"
	"postern/models/queue"
	"postern/models/stores"
	"postern/scheduler"
	"postern/scheduler/egress"
	"postern/views"
	"postern/web/demo"
	"postern/web/httpserver"
	"postern/web/metrics"
)

// shutdownTimeout is how long requests in flight may take at shutdown. It exceeds the maximum ?wait.
const shutdownTimeout = 35 * time.Second

// process holds the services of a running `serve`. Those that the flags disable are nil.
type process struct {
	*serveCommand
	log *slog.Logger

	httpServer, metricsServer *httpserver.Server

	store     *stores.Stores
	client    *egress.Client
	scheduler *scheduler.Scheduler
	notifier  *queue.Notifier
	poller    *scheduler.Poller
	metrics   *metrics.Metrics
	demo      *demo.Demo
}

func (p *process) serve(ctx context.Context, db database) (err error) {
	tracer, err := telemetry.NewTracer(ctx, getVersion(), p.log)
	if err != nil {
		return err
	}
	if tracer != nil {
		defer tracer.Close()
	}
	fileDescriptorLimit, err := getFileDescriptorLimit()
	if err != nil {
		return err
	}
	limits := fitConnectionLimits(fileDescriptorLimit)
	if limits != defaultConnectionLimits {
		p.log.Info("connections are limited to fit the file descriptor limit", "file_descriptor_limit", fileDescriptorLimit,
			"inbound_connections", limits.inbound, "requests_in_flight", limits.requests)
	}
	p.httpServer.LimitConnections(limits.inbound)
	// The client comes after the store, because the demo's rule for the guard depends on what is stored.
	p.store, err = db.openStore(ctx, p.checkDestination)
	if err != nil {
		return err
	}
	defer p.store.Close()
	if p.Demo {
		if p.demo, err = demo.Open(ctx, p.store, p.log); err != nil {
			return err
		}
		defer p.demo.Close()
		rule, err := egress.ParseRule(demo.Slug + "=" + p.demo.Addr().String())
		if err != nil {
			return err
		}
		p.Egress.AllowDestination = append(p.Egress.AllowDestination, rule)
	}
	p.warnOfUnmatchedRules(ctx)
	if p.client, err = p.Egress.newClient(limits.idleOutbound); err != nil {
		return err
	}
	defer p.client.Close()
	if p.metricsServer != nil {
		p.metrics = metrics.New(p.store, p.log)
	}
	var attemptTracer scheduler.Tracer
	if tracer != nil {
		attemptTracer = tracer
		p.store.Ingest.SetTracer(tracer)
	}
	if p.Role == roleWeb {
		p.notifier = queue.NewNotifier(p.store.Queue)
	} else {
		p.scheduler = scheduler.New(scheduler.Config{
			Stores: p.store, Client: p.client, Log: p.log, Retention: time.Duration(p.Retention), Observe: p.observeAttempt,
			MaxRequests: limits.requests, Tracer: attemptTracer, Listen: p.Role == roleScheduler,
		})
	}
	p.poller = scheduler.NewPoller(scheduler.PollerConfig{
		Stores: p.store, Log: p.log, MaxWaiting: limits.inbound / 2, Observe: p.observeAttempt, Tracer: attemptTracer,
	})
	handler := p.newHandler()
	if err := p.printStartupMessage(ctx); err != nil {
		return err
	}
	return p.runServices(ctx, handler)
}

func (p *process) observeAttempt(report scheduler.Report) {
	if p.metrics != nil {
		p.metrics.Observe(report.Outcome)
	}
	if p.demo != nil {
		p.demo.Observe(report.Target, report.Event, report.Outcome)
	}
}

// printStartupMessage writes to standard output, so that no link's token reaches the log.
func (p *process) printStartupMessage(ctx context.Context) error {
	base := p.httpServer.URL()
	if p.PublicURL.url != nil {
		base = p.PublicURL.url.String()
	}
	text := "Postern is listening on " + p.httpServer.URL() + "\n"
	if p.metricsServer != nil {
		text += "Metrics are at " + p.metricsServer.URL() + "/metrics\n"
	}
	if p.demo != nil {
		path, err := p.demo.Register(ctx)
		if err != nil {
			return err
		}
		text += "\nWatch the demo in a browser, with no account (the link works once, for 10 minutes):\n  " + base + path + "\n"
		text += "Then see its charts:\n  " + base + views.SitePath(demo.Slug, "/overview") + "\n"
	}
	if p.Role != roleScheduler {
		link, err := p.store.Auth.CreateSetupLink(ctx)
		if p.demo != nil {
			link.Path += "?next=" + views.SitePath(demo.Slug, "")
		}
		if err == nil {
			text += "\nCreate the first user (the link works once, for an hour):\n  " + base + link.Path + "\n"
		} else if !models.IsKind(err, models.Conflict) {
			return err
		}
	}
	if p.demo != nil {
		text += "\n" // before the demo's output
	}
	p.log.Info("started", "address", p.httpServer.Addr(), "role", p.Role)
	fmt.Print(text)
	return nil
}

// runServices shuts down in order: the HTTP server, whose requests may be waiting for deliveries; the
// scheduler; then the demo and the metrics. A service that fails stops the others in the same order.
func (p *process) runServices(ctx context.Context, handler http.Handler) error {
	services, httpCtx := errgroup.WithContext(ctx)
	schedulerCtx, stopScheduler := context.WithCancel(context.WithoutCancel(ctx))
	monitorCtx, stopMonitoring := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(httpCtx, func() { p.log.Info("stopping: finishing the requests and attempts in flight") })
	context.AfterFunc(httpCtx, p.poller.StopWaiting)

	services.Go(func() error {
		defer stopScheduler()
		return p.httpServer.Serve(httpCtx, handler, shutdownTimeout)
	})
	services.Go(func() error {
		defer stopMonitoring()
		if p.scheduler == nil {
			p.notifier.Run(schedulerCtx, func(err error) { p.log.Debug("could not notify the schedulers", "error", err) })
			return nil
		}
		return p.scheduler.Run(schedulerCtx)
	})
	services.Go(func() error {
		p.runHeartbeat(monitorCtx)
		return nil
	})
	services.Go(func() error {
		p.store.DB.RunClockSync(monitorCtx)
		return nil
	})
	if p.demo != nil {
		services.Go(func() error { return p.demo.Run(monitorCtx, os.Stdout) })
	}
	if p.metrics != nil {
		services.Go(func() error { return p.metricsServer.Serve(monitorCtx, p.metrics.Handler(p.Pprof), time.Second) })
	}
	return services.Wait()
}

// warnOfUnmatchedRules logs each --allow-destination whose slug names no site. It is no error, because the site may be created later.
func (p *process) warnOfUnmatchedRules(ctx context.Context) {
	for _, rule := range p.Egress.AllowDestination {
		if rule.Site() == "" {
			continue
		}
		if _, err := p.store.Sites.GetSite(ctx, rule.Site()); models.IsKind(err, models.NotFound) {
			p.log.Warn("--allow-destination matches no site", "rule", rule.String(), "error", err)
		}
	}
}

// checkDestination logs the flag that would allow a blocked URL, which the tenant's error omits.
func (p *process) checkDestination(site string, u *url.URL) error {
	err := p.client.CheckURL(site, u)
	if hinter, ok := errors.AsType[models.OperatorHinter](err); ok {
		p.log.Info("receiver URL blocked", "site", site, "hint", hinter.GetOperatorHint())
	}
	return err
}
