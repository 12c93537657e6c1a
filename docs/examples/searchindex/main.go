// Command searchindex keeps a full-text index of a CMS's published entries in
// PostgreSQL, driven by Postern's webhooks.
//
//	export DATABASE_URL=postgres://localhost/search CMS_URL=https://cms.example.com/api
//	WEBHOOK_SECRET=... searchindex    # serves POST /webhooks and GET /search?q=
//	searchindex -rebuild              # reads the whole CMS again, then exits
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("searchindex", flag.ExitOnError)
	address := flags.String("listen", "127.0.0.1:9000", "the address to serve on")
	site := flags.String("site", "main", "the site whose entries are indexed")
	rebuild := flags.Bool("rebuild", false, "rebuild the whole index and exit")
	_ = flags.Parse(args) // exits on an error

	databaseURL, cmsURL := os.Getenv("DATABASE_URL"), os.Getenv("CMS_URL")
	if databaseURL == "" || cmsURL == "" {
		return errors.New("set DATABASE_URL and CMS_URL")
	}
	db, err := sql.Open("pgx", databaseURL)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	db.SetMaxOpenConns(8)

	idx, err := openIndex(ctx, db, cms{url: cmsURL})
	if err != nil {
		return err
	}
	if *rebuild {
		return idx.rebuild(ctx)
	}
	handler, err := newRouter(idx, *site, os.Getenv("WEBHOOK_SECRET"))
	if err != nil {
		return err
	}
	log.Printf("listening on %s", *address)
	server := http.Server{Addr: *address, Handler: handler, ReadTimeout: 10 * time.Second}
	return server.ListenAndServe()
}
