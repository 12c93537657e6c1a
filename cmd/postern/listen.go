package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"postern/web/httpserver"
	"postern/web/listen"
)

type listenCommand struct {
	Listen string        `env:"POSTERN_LISTEN_ADDRESS" default:"127.0.0.1:9000" help:"The address to receive on."`
	Secret []string      `sep:"none" placeholder:"SECRET" help:"The receiver's secret. Repeatable. With none, nothing is verified."`
	Status int           `placeholder:"CODE" help:"Respond to every request with this status."`
	Delay  time.Duration `placeholder:"10s" help:"Wait this long before each response."`
	Site   string        `placeholder:"SLUG" help:"Refuse other sites' events."`
	Event  []string      `placeholder:"NAME" help:"Refuse other events. Repeatable."`

	Poll      string `placeholder:"URL" help:"Fetch a polling receiver's deliveries from this URL, instead of listening."`
	PollToken string `env:"POSTERN_POLL_TOKEN" placeholder:"TOKEN" help:"The polling receiver's token."`
	Forward   string `placeholder:"URL" help:"With --poll, send each delivery here, and acknowledge it only after a 2xx."`
}

func (*listenCommand) Help() string {
	return `It detects the contract from the headers, and says whether each request verified.

Examples:

	postern listen --secret "$SECRET" --status 503
	postern listen --poll "$URL" --poll-token "$TOKEN" --forward http://localhost:3000`
}

func (c *listenCommand) Run(ctx context.Context) error {
	options := listen.Options{Secrets: c.Secret, Site: c.Site, Events: c.Event, Status: c.Status, Delay: c.Delay}
	if c.Poll != "" {
		return listen.Poll(ctx, os.Stdout, listen.PollOptions{Options: options, URL: c.Poll, Token: c.PollToken, Forward: c.Forward})
	}
	if c.Forward != "" {
		return errors.New("--forward needs --poll")
	}
	handler, err := listen.New(os.Stdout, options)
	if err != nil {
		return err
	}
	server, err := httpserver.Listen(c.Listen, nil, slog.Default())
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer server.Close()
	fmt.Printf("Listening on %s\nPostern can reach it once started with --allow-destination %s\n\n", server.URL(), server.Local())
	return server.Serve(ctx, handler, time.Second)
}
