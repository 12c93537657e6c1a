package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"postern/cmd/postern/internal/apply"
	"postern/models/localdb"
)

type applyCommand struct {
	File     string        `arg:"" help:"A YAML file like that of postern export, or - for standard input."`
	DryRun   bool          `help:"Show the difference, and change nothing."`
	Prune    bool          `help:"Delete the receivers and event types that apply created and the file no longer has."`
	Database databaseFlags `embed:"" group:"Database"`
	Egress   egressFlags   `embed:"" group:"Sending"`
}

func (*applyCommand) Help() string {
	return `Omitted fields stay as they are. A credential, such as a receiver's url, is written as ${NAME} and read from that environment variable. If anything is invalid, nothing changes.

Example:

	postern apply postern.yaml --dry-run`
}

func (c *applyCommand) Run(ctx context.Context) error {
	err := c.applyFile(ctx)
	lineErrs, ok := errors.AsType[apply.LineErrors](err)
	if !ok {
		return err
	}
	for _, lineErr := range lineErrs {
		fmt.Fprintf(os.Stderr, "%s: line %d: %v\n", c.File, lineErr.Line, lineErr.Err)
	}
	return errors.New("the file is invalid, and nothing was changed")
}

func (c *applyCommand) applyFile(ctx context.Context) error {
	text, err := readWithContext(ctx, c.readFile)
	if err != nil {
		return err
	}
	file, err := apply.Parse(text, os.Getenv)
	if err != nil {
		return err
	}
	client, err := c.Egress.newClient(1)
	if err != nil {
		return err
	}
	defer client.Close()
	return c.Database.withDatabase(ctx, localdb.Options{}, func(db database) error {
		store, err := db.openStore(ctx, client.CheckURL)
		if err != nil {
			return err
		}
		defer store.Close()
		changes, err := apply.Apply(ctx, store, file, apply.Options{DryRun: c.DryRun, Prune: c.Prune})
		if err == nil {
			c.printChanges(changes)
		}
		return err
	})
}

func (c *applyCommand) readFile() ([]byte, error) {
	if c.File == "-" {
		return io.ReadAll(newTextReader(os.Stdin))
	}
	file, err := os.Open(c.File)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(newTextReader(file))
}

func (c *applyCommand) printChanges(changes []apply.Change) {
	counts := map[apply.Action]int{}
	for _, change := range changes {
		fmt.Println(change)
		counts[change.Action]++
	}
	switch {
	case len(changes) == 0:
		fmt.Println("No changes.")
	case c.DryRun:
		fmt.Printf("Dry run: %d to create, %d to update, %d to delete.\n", counts[apply.Create], counts[apply.Update], counts[apply.Delete])
	default:
		fmt.Printf("%d created, %d updated, %d deleted.\n", counts[apply.Create], counts[apply.Update], counts[apply.Delete])
	}
}
