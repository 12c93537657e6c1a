// Package demo runs a demonstration: a site with three loopback receivers, and periodic sample events, some of which
// fail.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"

	"postern/models"
	"postern/models/contract"
	"postern/models/stores"
	"postern/web/httpserver"
)

// Slug is the slug of the demo's site.
const Slug = "demo"

const anyPort = "127.0.0.1:0"

// Demo holds the demo's site and its receivers' server.
type Demo struct {
	store *stores.Stores
	log   *slog.Logger
	site  models.Site
	// receivers is keyed by the path of the URL. It does not change after Register.
	receivers map[string]models.Receiver
	server    *httpserver.Server
	handler   *http.ServeMux
	lines     chan string
}

// Open finds or creates the site and binds the receivers' port. Allow Addr in the address guard, then call Register.
func Open(ctx context.Context, store *stores.Stores, log *slog.Logger) (_ *Demo, err error) {
	d := &Demo{store: store, log: log, receivers: map[string]models.Receiver{}, handler: http.NewServeMux(), lines: make(chan string, 256)}
	if d.site, err = store.Sites.GetSite(ctx, Slug); models.IsKind(err, models.NotFound) {
		d.site, err = store.Sites.CreateSite(ctx, models.Automatic, Slug)
	}
	if err != nil {
		return nil, err
	}
	address, err := d.findReceivers(ctx)
	if err != nil {
		return nil, err
	}
	// Reusing the previous run's port keeps the URL, so that its dead letters can still be replayed.
	if d.server, err = httpserver.Listen(address, nil, log); err != nil {
		d.server, err = httpserver.Listen(anyPort, nil, log)
	}
	return d, err
}

// findReceivers loads the previous run's receivers, if any, and returns the address to bind.
func (d *Demo) findReceivers(ctx context.Context) (string, error) {
	address, hasReceivers := anyPort, false
	for paging := (models.Paging{Limit: models.MaxPageSize}); ; {
		page, err := d.store.Receivers.ListReceivers(ctx, d.site, nil, paging)
		if err != nil {
			return "", err
		}
		for _, receiver := range page.Items {
			hasReceivers = true
			u, err := url.Parse(d.store.Receivers.GetURLAccess(models.Admin).Format(receiver.URL))
			if err == nil && u.Hostname() == "127.0.0.1" && isDemoPath(u.Path) && d.receivers[u.Path].ID.IsZero() {
				d.receivers[u.Path], address = receiver, u.Host
			}
		}
		if page.Next == nil {
			break
		}
		paging.Cursor = *page.Next
	}
	if hasReceivers && len(d.receivers) == 0 {
		return address, d.checkSiteIsDemo(ctx)
	}
	return address, nil
}

// checkSiteIsDemo returns an error unless an earlier run has added a receiver to the site. The user may have changed
// that receiver's URL since. It is then left as it is, and Register adds another.
func (d *Demo) checkSiteIsDemo(ctx context.Context) error {
	isDemo, err := d.store.Audit.HasEntry(ctx, d.site, models.Automatic, "receiver.created")
	if err == nil && !isDemo {
		err = errors.New("the site demo has receivers of its own, which would be sent made-up events: run --demo with another --data-dir")
	}
	return err
}

// Addr returns the receivers' address, which the address guard must allow.
func (d *Demo) Addr() netip.AddrPort { return d.server.Addr() }

// Close frees the receivers' port.
func (d *Demo) Close() { d.server.Close() }

// Register saves the receivers, and returns the path of a link into the demo's site.
func (d *Demo) Register(ctx context.Context) (path string, err error) {
	settings, err := d.store.Settings.GetSettings(ctx)
	if err != nil {
		return "", err
	}
	for _, definition := range receiverDefinitions {
		if _, exists := d.receivers[definition.path]; !exists && !settings.OffersContract(definition.contract.Name) {
			d.log.Warn("the demo omits a receiver whose contract the settings do not offer", "contract", definition.contract.Name)
			continue
		}
		if err := d.saveReceiver(ctx, definition); err != nil {
			return "", fmt.Errorf("save the demo's receiver %s: %w", definition.path, err)
		}
	}
	link, err := d.store.Auth.CreatePortalLink(ctx, d.site, models.Automatic, models.Admin, "Demo visitor")
	return link.Path, err
}

// saveReceiver creates the receiver, or enables the stored one under a new secret, and serves its path.
func (d *Demo) saveReceiver(ctx context.Context, definition receiverDefinition) (err error) {
	var input models.ReceiverInput
	receiver, exists := d.receivers[definition.path]
	if !exists {
		input = definition.input
		input.Contract = &definition.contract.Name
	}
	input.URL, input.Enabled, input.Paused = new(d.server.URL()+definition.path), new(true), new(false)
	var handler http.Handler = http.HandlerFunc(d.printChatMessage)
	if definition.contract != contract.Slack {
		input.Secret = new(definition.contract.NewSecret())
		if handler, err = newFlakyReceiver(*input.Secret); err != nil {
			return err
		}
	}
	d.handler.Handle(definition.path, handler)
	if exists {
		receiver, err = d.store.Receivers.UpdateReceiver(ctx, d.site, models.Automatic, receiver.ID, receiver.Version, input)
	} else {
		receiver, _, err = d.store.Receivers.CreateReceiver(ctx, d.site, models.Automatic, input)
	}
	d.receivers[definition.path] = receiver
	return err
}

// Run serves the receivers, emits sample events and prints outcomes to out until ctx is done.
func (d *Demo) Run(ctx context.Context, out io.Writer) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.server.Serve(ctx, d.handler, time.Second) })
	group.Go(func() error { d.emitSampleEvents(ctx, out); return nil })
	return group.Wait()
}
