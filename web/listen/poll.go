package listen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"postern/models"
	"postern/models/wait"
)

const (
	minRetryDelay = 250 * time.Millisecond
	maxRetryDelay = 5 * time.Second
	// An acknowledgement is repeated for up to acknowledgeTimeout, and for stopGracePeriod after an interrupt.
	acknowledgeTimeout = 2 * time.Minute
	stopGracePeriod    = 3 * time.Second
)

// PollOptions configures Poll. Status and Delay cannot be combined with Forward.
type PollOptions struct {
	Options
	URL, Token string
	// Forward, if set, is the URL that gets each item. Its response then decides whether the item is acknowledged.
	Forward string
}

type poller struct {
	*handler
	client    *pollClient
	forwarder *forwarder
	// isTargetUp is false at first, and after a forward that got no response.
	isTargetUp atomic.Bool
}

// Poll fetches a polling receiver's deliveries, prints each to out, and acknowledges those that get a 2xx.
// It waits out any outage, and returns when ctx ends or Postern rejects the token.
func Poll(ctx context.Context, out io.Writer, options PollOptions) error {
	p, err := newPoller(out, options)
	if err != nil {
		return err
	}
	p.printText("Polling " + p.client.receiverURL.Redacted() + "\n\n")
	for ctx.Err() == nil {
		// While the target is down, deliveries stay in Postern and use no attempt.
		if p.forwarder != nil && !p.isTargetUp.Swap(true) {
			_ = p.retryUntilSuccess(ctx, "reach the --forward target", func() error { return p.forwarder.probeTarget(ctx) })
		}
		var items []models.PolledItem
		err := p.retryUntilSuccess(ctx, "poll", func() (err error) {
			items, err = p.client.fetchItems(ctx)
			return err
		})
		if err != nil && ctx.Err() == nil {
			return err
		}
		// Concurrently, as a push would be: all their timeouts are running. An ordered receiver gets one item at a time.
		var workers sync.WaitGroup
		for _, item := range items {
			workers.Go(func() { p.handleItem(ctx, item) })
		}
		workers.Wait()
	}
	return nil
}

func newPoller(out io.Writer, options PollOptions) (p *poller, err error) {
	p = &poller{}
	if p.handler, err = newHandler(out, options.Options); err != nil {
		return nil, err
	}
	if p.client, err = newPollClient(options.URL, options.Token); err != nil || options.Forward == "" {
		return p, err
	}
	if options.Status != 0 || options.Delay != 0 {
		return nil, errors.New("--status and --delay cannot be used with --forward, whose target responds")
	}
	p.forwarder, err = newForwarder(options.Forward)
	return p, err
}

// retryUntilSuccess repeats try with exponential backoff, and prints each new error once. It gives up
// only on a rejectionError, or when ctx ends.
func (p *poller) retryUntilSuccess(ctx context.Context, operation string, try func() error) error {
	var printedError string
	for delay := minRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		err := try()
		if _, isRejected := errors.AsType[rejectionError](err); isRejected || err != nil && ctx.Err() != nil {
			return fmt.Errorf("could not %s: %w", operation, err)
		}
		if err == nil {
			return nil
		}
		if err.Error() != printedError {
			printedError = err.Error()
			p.printText(fmt.Sprintf("%s Could not %s, and will try again: %s\n", time.Now().Format(time.TimeOnly), operation, printedError))
		}
		_ = wait.Sleep(ctx, delay) // if ctx ends, the next try fails with its error
	}
}

// handleItem continues for stopGracePeriod after ctx ends, so that an interrupt seldom causes a duplicate.
func (p *poller) handleItem(ctx context.Context, item models.PolledItem) {
	itemCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), forwardTimeout+acknowledgeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGracePeriod, cancel) })()

	status, err := p.deliverItem(itemCtx, item)
	if err == nil && status/100 != 2 {
		err = fmt.Errorf("the status was %d", status)
	}
	if err == nil {
		err = p.retryUntilSuccess(itemCtx, "acknowledge", func() error { return p.client.acknowledgeItem(itemCtx, item.DeliveryID) })
	}
	if err != nil {
		p.printText(fmt.Sprintf("Delivery %s was not acknowledged, so its retry policy applies: %s\n\n", item.DeliveryID, err))
	}
}

// deliverItem verifies and prints item, and returns the status of the response. One that fails verification is not forwarded.
func (p *poller) deliverItem(ctx context.Context, item models.PolledItem) (status int, err error) {
	path := "/"
	if p.forwarder != nil {
		path = cmp.Or(p.forwarder.url.EscapedPath(), path)
	}
	request, err := buildItemRequest(ctx, item, path)
	if err != nil {
		return 0, err
	}
	received := p.inspectRequest(request)
	if p.forwarder != nil && (received.err == nil || len(p.options.Secrets) == 0) {
		if received.status, err = p.forwarder.forwardItem(ctx, item); err != nil {
			p.isTargetUp.Store(false)
			return 0, err
		}
	}
	p.printText(received.format())
	return received.status, wait.Sleep(ctx, p.options.Delay)
}
