// Faults runs two replicas of Postern on a PostgreSQL primary and standby, injects faults into each component
// under load, and checks against its own records that no accepted event was lost.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type options struct {
	Events      int    `default:"1000000" help:"Keep emitting until this many events are accepted."`
	Faults      int    `default:"200" help:"How many faults to inject. The first ${kinds} are one of each kind."`
	FailedSends int    `default:"100000" help:"How many sends fail before the leak check."`
	Seed        uint64 `default:"1" help:"Determines the faults, their order and duration, and when tables are vacuumed and analysed."`
	Binary      string `type:"existingfile" help:"The postern to test. Default: built from this source."`
	Verbose     bool   `help:"Log each fault as it ends."`
}

// Validate is called by the parser.
func (o options) Validate() error {
	if o.Events < 1 || o.Faults < 1 || o.FailedSends < 1 {
		return errors.New("--events, --faults and --failed-sends must be at least 1")
	}
	return nil
}

func main() {
	var o options
	kong.Parse(&o, kong.Name("faults"), kong.Vars{"kinds": fmt.Sprint(len(faultTypes))},
		kong.Description("Checks that Postern loses no accepted event, under injected faults. Needs PostgreSQL's programs."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := runAndReport(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

func runAndReport(ctx context.Context, o options) error {
	directory, err := newWorkDirectory()
	if err != nil {
		return err
	}
	result, err := runSuite(ctx, directory, o)
	if err == nil {
		result.findings.applyTimeLimits()
		result.writeSummary(os.Stdout)
		if len(result.findings.listViolations()) == 0 {
			return os.RemoveAll(directory)
		}
		err = errors.New("guarantees were violated")
	}
	return fmt.Errorf("%w; the logs are in %s", err, directory)
}

// newWorkDirectory ignores TMPDIR, which may be inaccessible to PostgreSQL's account or too long for a socket path.
func newWorkDirectory() (string, error) {
	directory, err := os.MkdirTemp("/tmp", "postern-faults-")
	if err != nil {
		return "", err
	}
	return directory, os.Chmod(directory, 0o711)
}
