package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"postern/models"
	"postern/models/contract"
	"postern/models/redact"
	"postern/scheduler/check"
	"postern/scheduler/egress"
)

type checkCommand struct {
	URL      string      `arg:"" help:"The receiver's URL."`
	Secret   string      `required:"" placeholder:"SECRET" help:"The secret that the receiver verifies with."`
	Contract keyword     `default:"${default_contract}" enum:"${contracts}" help:"One of ${enum}."`
	Site     string      `default:"main" help:"The site that the receiver expects."`
	Event    string      `placeholder:"NAME" help:"An event that the receiver supports. Default: content.updated, or progress under nextpdf."`
	Egress   egressFlags `embed:"" group:"Sending"`
}

func (*checkCommand) Help() string {
	return `It sends real requests, valid and invalid, and exits with 1 unless the receiver passes them all.

Example:

	postern check http://127.0.0.1:9000 --secret "$SECRET" --allow-destination 127.0.0.1:9000`
}

func (c *checkCommand) Run(ctx context.Context) error {
	target, err := c.buildTarget()
	if err != nil {
		return err
	}
	client, err := c.Egress.newClient(1)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.CheckURL(target.Site, target.URL); err != nil {
		if hinter, ok := errors.AsType[models.OperatorHinter](err); ok {
			return fmt.Errorf("%w %s", err, hinter.GetOperatorHint())
		}
		return err
	}
	report := check.Run(ctx, client, target)
	printReport(report)
	if !report.Passed() {
		return errors.New("the receiver did not pass")
	}
	return nil
}

func (c *checkCommand) buildTarget() (target check.Target, err error) {
	secret := strings.TrimSpace(c.Secret)
	target.Site = models.NormalizeSlug(c.Site)
	target.Contract, _ = contract.Lookup(string(c.Contract)) // the parser has checked the name
	if target.Key, err = target.Contract.Key(secret); err != nil {
		return target, err
	}
	if c.Event != "" {
		if target.Event, err = models.NormalizeEventName(c.Event); err != nil {
			return target, err
		}
	}
	values := []string{secret}
	address, auth, hasAuth := models.CutURLCredentials(c.URL)
	if hasAuth {
		authorization := models.FormatBasicAuthorization(auth.Username, auth.Password)
		target.Headers = []contract.Header{{Name: "Authorization", Value: authorization}}
		values = append(values, auth.Password, strings.TrimPrefix(authorization, "Basic "))
	}
	address, err = models.NormalizeURL(address)
	if err != nil {
		return target, err
	}
	target.Mask = redact.New(append(redact.ListURLValues(address), values...)...).Redact
	target.URL, err = url.Parse(address)
	return target, err
}

func printReport(report models.CheckReport) {
	fmt.Printf("Contract %s, event %s\n\n", report.Contract, report.Event)
	for _, probe := range report.Probes {
		fmt.Println(strings.TrimSpace(fmt.Sprintf("%-15s %-19s %s", probe.Result, probe.Name, probe.Response)))
		if probe.Advice.Text != "" {
			fmt.Printf("%15s %s\n", "", probe.Advice)
		}
		if strings.Contains(probe.Response, egress.BlockedPrefix) {
			fmt.Printf("%15s To allow the address, pass it to --allow-destination.\n", "")
		}
	}
	fmt.Printf("\n%s\n%s\n", report.Summary, report.Limitations)
}
