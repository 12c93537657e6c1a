// Postern sends an application's outbound webhooks.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"postern/models/contract"
)

type commands struct {
	Serve serveCommand `cmd:"" help:"Run Postern: the API, the pages and the scheduler."`
	Site  struct {
		Create siteCreateCommand `cmd:"" help:"Add a site."`
	} `cmd:"" help:"Manage sites."`
	Key struct {
		Create keyCreateCommand `cmd:"" help:"Create an API key and print it."`
	} `cmd:"" help:"Manage API keys."`
	User struct {
		Add           userAddCommand           `cmd:"" help:"Give someone a role on a site, or on all sites."`
		Remove        userRemoveCommand        `cmd:"" help:"Remove an owner or an observer."`
		SignInLink    userSignInLinkCommand    `cmd:"" help:"Print a one-time link that signs in to an account."`
		ResetPassword userResetPasswordCommand `cmd:"" help:"Replace a lost password."`
	} `cmd:"" help:"Manage users."`
	Emit      emitCommand    `cmd:"" help:"Store an event for sending, and print its id."`
	Listen    listenCommand  `cmd:"" help:"Run a local receiver that prints each request."`
	Check     checkCommand   `cmd:"" help:"Test whether a receiver verifies what it is sent."`
	Export    exportCommand  `cmd:"" help:"Print the configuration as YAML, without credentials."`
	Apply     applyCommand   `cmd:"" help:"Make the configuration match a YAML file."`
	Migrate   migrateCommand `cmd:"" help:"Apply or list the pending schema migrations."`
	Backup    backupCommand  `cmd:"" help:"Write the database to a file."`
	Restore   restoreCommand `cmd:"" help:"Load a backup."`
	SecretKey struct {
		Change secretKeyChangeCommand `cmd:"" help:"Encrypt the receivers' secrets under a new key."`
	} `cmd:"" help:"Manage the key that encrypts receivers' secrets."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

func main() {
	if err := run(newSignalContext(), os.Args[1:]); err != nil {
		// Errors from PostgreSQL and its programs can span lines.
		fmt.Fprintln(os.Stderr, "postern:", strings.Join(strings.Fields(err.Error()), " "))
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	unsetEmptyVariables()
	command, err := newParser().Parse(args)
	if err != nil {
		return fmt.Errorf("%w (see --help)", err)
	}
	command.BindTo(ctx, (*context.Context)(nil))
	return command.Run()
}

func newParser() *kong.Kong {
	return kong.Must(new(commands),
		kong.Name("postern"),
		kong.Description("Postern sends an application's outbound webhooks. To see it at work: postern serve --demo"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"contracts": strings.Join(contract.ListNames(contract.ListByKind(contract.KindFixed)), ", "), "default_contract": contract.Default},
		kong.PostBuild(assignVariableNames),
		kong.Resolvers(deferVariableErrors),
	)
}

// newSignalContext returns a context that the first SIGINT or SIGTERM cancels. The second exits the process.
func newSignalContext() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		fmt.Fprintln(os.Stderr, "postern: stopped immediately by a second signal")
		os.Exit(1)
	}()
	return ctx
}
