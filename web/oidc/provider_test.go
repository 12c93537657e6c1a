package oidc_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	zitadel "github.com/zitadel/oidc/v3/pkg/oidc"

	"postern/models/dbtest"
	"postern/web"
	"postern/web/oidc"
	"postern/web/webtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

const clientID, clientSecret, providerPassword = "postern", "client-secret", "provider password"

// person is an account at the provider. Its user name is its subject.
type person struct {
	email      string
	isVerified bool
	groups     []string
}

// directory is the provider's user store.
type directory struct{ people sync.Map }

func (d *directory) getPerson(subject string) person {
	value, _ := d.people.Load(subject)
	found, _ := value.(person)
	return found
}

func (d *directory) GetUserByID(subject string) *storage.User {
	found := d.getPerson(subject)
	return &storage.User{ID: subject, Username: subject, Password: providerPassword, Email: found.email, EmailVerified: found.isVerified}
}

func (d *directory) GetUserByUsername(name string) *storage.User { return d.GetUserByID(name) }
func (d *directory) ExampleClientID() string                     { return "service" }

// groupStorage adds the claim groups to the UserInfo response.
type groupStorage struct {
	*storage.Storage
	directory *directory
}

func (s groupStorage) SetUserinfoFromToken(ctx context.Context, info *zitadel.UserInfo, tokenID, subject, origin string) error {
	info.AppendClaims("groups", s.directory.getPerson(subject).groups)
	return s.Storage.SetUserinfoFromToken(ctx, info, tokenID, subject, origin)
}

// fixture is Postern under the base path /hooks, and ZITADEL's OpenID provider on another site.
type fixture struct {
	*webtest.App
	directory
	t              *testing.T
	isProviderDown atomic.Bool
	// newReplica returns a handler that shares only the database with the app.
	newReplica func() http.Handler
}

func newFixture(t *testing.T, options ...func(*web.Config)) *fixture {
	f, server, publicURL := &fixture{t: t}, httptest.NewUnstartedServer(nil), &url.URL{Scheme: "http", Path: "/hooks"}
	issuer := "http://" + strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	newClient := func() *oidc.Client {
		config := oidc.Config{Issuer: issuer + "/", ClientID: clientID, ClientSecret: clientSecret, GroupsClaim: "groups"}
		for _, text := range []string{"sre=owner", "on-call=observer", "support=main:viewer", "cn=dev,dc=example=main:admin", "other=missing:admin"} {
			var mapping oidc.GroupMapping
			require.NoError(t, mapping.UnmarshalText([]byte(text)))
			config.GroupMappings = append(config.GroupMappings, mapping)
		}
		client, err := oidc.New(config)
		require.NoError(t, err)
		return client
	}
	f.App = webtest.New(t, append(options, func(config *web.Config) {
		config.PublicURL, config.OIDC = publicURL, newClient()
		f.newReplica = func() http.Handler {
			replica := *config
			replica.OIDC = newClient()
			return web.New(replica)
		}
	})...)
	publicURL.Host = strings.TrimPrefix(f.URL, "http://")
	clients := map[string]*storage.Client{clientID: storage.WebClient(clientID, clientSecret, f.URL+"/hooks/oidc/callback")}
	provider := exampleop.SetupServer(issuer, groupStorage{storage.NewStorageWithClients(&f.directory, clients), &f.directory}, nil, false)
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f.isProviderDown.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		provider.ServeHTTP(w, r)
	})
	server.Start()
	t.Cleanup(server.Close)
	return f
}

// beginFlow posts to path, and returns the provider's URL.
func (f *fixture) beginFlow(client *webtest.Client, path string) *url.URL {
	f.t.Helper()
	response := client.Post(path)
	require.Equal(f.t, http.StatusOK, response.Status, response.Body)
	providerURL, err := url.Parse(strings.TrimPrefix(response.Header.Get("Refresh"), "0; url="))
	require.NoError(f.t, err)
	return providerURL
}

// authenticate signs in at the provider, and returns the callback's path and query.
func (f *fixture) authenticate(providerURL *url.URL, subject string) string {
	f.t.Helper()
	browser := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if r.URL.Host != providerURL.Host {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	form, err := browser.Get(providerURL.String())
	require.NoError(f.t, err)
	defer form.Body.Close()
	require.Equal(f.t, http.StatusOK, form.StatusCode)
	response, err := browser.PostForm(form.Request.URL.String(), url.Values{
		"id": {form.Request.URL.Query().Get("authRequestID")}, "username": {subject}, "password": {providerPassword},
	})
	require.NoError(f.t, err)
	defer response.Body.Close()
	callback, err := response.Location()
	require.NoError(f.t, err)
	return callback.RequestURI()
}

// runFlow completes a flow from path, and returns the callback's response.
func (f *fixture) runFlow(client *webtest.Client, path, subject string) webtest.Response {
	f.t.Helper()
	return client.Get(f.authenticate(f.beginFlow(client, path), subject))
}

func (f *fixture) signIn(path, subject string) *webtest.Client {
	f.t.Helper()
	client := f.NewClient()
	response := f.runFlow(client, path, subject)
	require.Equal(f.t, http.StatusSeeOther, response.Status, response.Body)
	return client
}

func (f *fixture) requireRefusal(path, subject, expectedText string) {
	f.t.Helper()
	client := f.NewClient()
	require.Contains(f.t, f.runFlow(client, path, subject).Body, expectedText)
	require.Equal(f.t, http.StatusSeeOther, client.Get("/account").Status)
}
