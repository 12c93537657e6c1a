package main

import (
	"errors"
	"net/url"
	"strings"

	"postern/scheduler/egress"
)

// egressFlags are shared by the commands that send to receivers.
type egressFlags struct {
	AllowDestination []egress.Rule `env:"POSTERN_ALLOW_DESTINATION" placeholder:"[SITE=]CIDR[:PORT]" help:"Let receivers be in this range, and use plain HTTP there. Repeatable."`
	Proxy            string        `env:"POSTERN_PROXY" placeholder:"URL" help:"Send through this HTTP or HTTPS proxy. The address guard still applies."`
	CAFile           string        `env:"POSTERN_CA_FILE" name:"ca-file" type:"path" placeholder:"FILE" help:"PEM file of certificate authorities to trust beside the system's."`
}

func (f egressFlags) newClient(maxIdleConns int) (_ *egress.Client, err error) {
	config := egress.Config{Allow: f.AllowDestination, CAFile: f.CAFile, MaxIdleConns: maxIdleConns}
	if f.Proxy != "" {
		if config.Proxy, err = url.Parse(strings.TrimSpace(f.Proxy)); err != nil {
			// err is omitted, because it quotes the password.
			return nil, errors.New("--proxy must be http://[USER:PASSWORD@]HOST:PORT or the same with https, special characters percent-encoded")
		}
	}
	return egress.New(config)
}
