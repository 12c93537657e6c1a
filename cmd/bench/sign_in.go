package main

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/cookiejar"
	"net/url"

	"postern/cmd/internal/harness"
)

// signIn creates an admin and returns a client with their session cookie.
func (env *environment) signIn(ctx context.Context, db *database, server *service) (pages *harness.Client, err error) {
	const email = "admin@example.com"
	password := rand.Text()
	if _, err := env.runCLI(ctx, db, password, "user", "add", email, "--site", mainSite, "--role", "admin"); err != nil {
		return nil, err
	}
	pages = harness.NewClient(server.origin, "")
	pages.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	if pages.HTTP.Jar, err = cookiejar.New(nil); err != nil {
		return nil, err
	}
	form := url.Values{"email": {email}, "password": {password}}
	err = sendAndDiscard(ctx, pages, newPost("/sign-in?next=/account", []byte(form.Encode())))
	// From here on a redirect is an error, or the sign-in page could be timed in place of another.
	pages.HTTP.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return pages, err
}
