// Package api is the JSON API. Each operation is declared once, which registers its route and its OpenAPI description.
package api

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"postern/models"
	"postern/models/auth"
	"postern/models/stores"
)

const (
	basePath = "/api/v1"
	sitePath = "/sites/:site"
)

// The timeouts turn an unreachable database into a 503. bulkTimeout is for operations that count or change many rows.
const (
	defaultTimeout = 8 * time.Second
	bulkTimeout    = 2 * time.Minute
)

// Config holds the API's dependencies.
type Config struct {
	Store  *stores.Stores
	Poller Poller
	// BaseURL returns Postern's public scheme, host and base path, for portal links.
	BaseURL func(echo.Context) string
}

type api struct {
	Config
	// manageAccess and manageOptions reveal full URLs, and so are only for keys with the scope manage.
	manageAccess  models.URLAccess
	manageOptions json.Options

	router      *echo.Echo
	bodyLimiter bodyLimiter
	operations  []operation
}

// Mount adds the API's routes. Their errors go to the router's error handler.
func Mount(router *echo.Echo, config Config) {
	a := &api{Config: config, router: router, bodyLimiter: newBodyLimiter()}
	a.manageAccess = config.Store.Receivers.GetURLAccess(models.Admin)
	a.manageOptions = buildURLOptions(a.manageAccess)
	a.mountEvents()
	a.mountReceivers()
	a.mountPolling()
	a.mountDeliveries()
	a.mountDeadLetters()
	a.mountRecoveries()
	a.mountSites()
	a.mountKeys()
	a.mountSettings()
	a.mountEventTypes()
	a.mountErasures()
	a.mountUsage()
	a.mountOverview()
	// Deriving the schemas takes tens of milliseconds and several MiB, and most processes never serve them.
	getDocument := sync.OnceValue(func() *document { return newDocument(a.operations) })
	router.GET(basePath+"/openapi.json", func(c echo.Context) error {
		return writeJSON(c, http.StatusOK, getDocument().withServer(a.BaseURL(c)))
	})
}

// operation declares one API endpoint.
type operation struct {
	// route is a method and a path below root: "GET /sites".
	route       string
	id, summary string
	// status is the HTTP status on success, by default 200.
	status int
	// emits marks the operations that the scope emit allows. They accept an Idempotency-Key.
	emits bool
	// creates marks the other operations that accept an Idempotency-Key.
	creates bool
	// upserts marks an operation that responds with 201 if its handler calls markCreated, and otherwise with 200.
	upserts bool
	// allSites marks an operation on a site that needs an all-sites key. If it also upserts, the site need not exist,
	// and requestContext.Site has only the slug.
	allSites bool
	// usesPollToken marks an operation that takes a receiver's poll token, and no API key.
	usesPollToken bool
	// bulk selects bulkTimeout instead of defaultTimeout.
	bulk bool
	// The types of the query, the request body and the response body. If response is nil, the response is empty or has one
	// of mediaTypes.
	query, body, response reflect.Type
	mediaTypes            []string
	// dryRunResponse is the type of the response with the status 200 to a dry run.
	dryRunResponse reflect.Type
	bodyOptional   bool
}

// requestContext is an authorised request.
type requestContext struct {
	echo.Context
	auth.KeyAccess
	ctx context.Context
}

const isCreatedContextKey = "postern.created"

// markCreated makes an operation that upserts respond with 201.
func (c requestContext) markCreated() { c.Set(isCreatedContextKey, true) }

// empty is the input or output type of an operation that has none.
type empty struct{}

// registerRaw adds the route of op, with a handler that decodes the request and writes the response itself.
func (a *api) registerRaw(op operation, handler func(requestContext) error) {
	a.addRoute(op, func(c echo.Context) error {
		access, err := a.authorize(c, op)
		if err != nil {
			return err
		}
		return handler(requestContext{c, access, c.Request().Context()})
	})
}

// addRoute adds the route and the description of op. handler must authenticate the request.
func (a *api) addRoute(op operation, handler echo.HandlerFunc) {
	method, path, _ := strings.Cut(op.route, " ")
	a.operations = append(a.operations, op)
	a.router.Add(method, basePath+path, handler)
}

// register adds the route of op. It decodes In from the query of a GET and from the body otherwise, and encodes Out as
// JSON.
func register[In, Out any](a *api, op operation, handler func(requestContext, In) (Out, error)) {
	op.status = cmp.Or(op.status, http.StatusOK)
	if strings.HasPrefix(op.route, http.MethodGet) {
		op.query = typeOf[In]()
	} else {
		op.body = typeOf[In]()
	}
	op.response = typeOf[Out]()
	timeout := defaultTimeout
	if op.bulk {
		timeout = bulkTimeout
	}

	a.registerRaw(op, func(c requestContext) error {
		handle := handler
		if op.creates {
			body := copyBody(c)
			handle = func(c requestContext, input In) (Out, error) { return createOnce(a, c, body.Bytes(), input, handler) }
		}
		input, permit, err := readInput[In](a, c)
		defer permit.Release()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(c.ctx, timeout)
		defer cancel()
		c.ctx = ctx
		output, err := handle(c, input)
		if err != nil {
			return err
		}
		if op.response == nil {
			return c.NoContent(op.status)
		}
		status := op.status
		if c.Get(isCreatedContextKey) != nil {
			status = http.StatusCreated
		}
		if c.Scope.Includes(auth.ScopeManage) {
			return writeJSONWithOptions(c, status, output, a.manageOptions)
		}
		return writeJSON(c, status, output)
	})
}

// registerByID is register for an operation with a resource's ID in its path.
func registerByID[In, Out any](a *api, resourceName string, op operation, handler func(requestContext, models.ID, In) (Out, error)) {
	register(a, op, func(c requestContext, input In) (output Out, err error) {
		id, err := models.ParseID(resourceName, c.Param("id"))
		if err != nil {
			return output, err
		}
		return handler(c, id, input)
	})
}

func typeOf[T any]() reflect.Type {
	if t := reflect.TypeFor[T](); t != reflect.TypeFor[empty]() {
		return t
	}
	return nil
}

// authorize checks the API key against the site in the path. A path without a site requires an all-sites key.
func (a *api) authorize(c echo.Context, op operation) (auth.KeyAccess, error) {
	slug := c.Param("site")
	if slug == "" && strings.HasPrefix(c.Path(), basePath+sitePath) {
		return auth.KeyAccess{}, models.NewError(models.NotFound, "site_required", "The path names no site.")
	}
	ctx, token := c.Request().Context(), getBearerToken(c)
	var access auth.KeyAccess
	var err error
	if op.allSites {
		access, err = a.Store.Auth.AuthenticateKey(ctx, token, "")
		access.Site.Slug = models.NormalizeSlug(slug)
	}
	if createsSite := op.allSites && op.upserts; err == nil && !createsSite {
		access, err = a.Store.Auth.AuthenticateKey(ctx, token, slug)
	}
	if err == nil && !op.emits && !access.Scope.Includes(auth.ScopeManage) {
		err = models.NewError(models.Forbidden, "manage_scope_required", "This key may only emit events. This call needs a key with the scope manage.")
	}
	return access, err
}

func getBearerToken(c echo.Context) string {
	scheme, token, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return token
}
