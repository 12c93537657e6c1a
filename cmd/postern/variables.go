package main

import (
	"os"
	"strings"

	"github.com/alecthomas/kong"
)

// assignVariableNames derives an environment variable for each flag without an env tag. The flags of serve
// get the prefix POSTERN_. The others also get their command's name, so that a server's POSTERN_ROLE or
// POSTERN_LISTEN does not affect `user add` or `listen` on the same machine.
func assignVariableNames(parser *kong.Kong) error {
	separatorReplacer := strings.NewReplacer(" ", "_", "-", "_")
	for _, command := range parser.Model.Leaves(false) {
		prefix := command.FullPath()
		if command.Name == "serve" {
			prefix = parser.Model.Name
		}
		for _, flag := range command.Flags {
			if len(flag.Envs) == 0 {
				flag.Envs = []string{strings.ToUpper(separatorReplacer.Replace(prefix + " " + flag.Name))}
				flag.Tag.Envs = flag.Envs
			}
		}
	}
	return nil
}

// deferVariableErrors resolves nothing. With any resolver registered, kong reports an invalid
// environment variable only if no flag overrides it.
var deferVariableErrors kong.ResolverFunc = func(*kong.Context, *kong.Path, *kong.Flag) (any, error) { return nil, nil }

// unsetEmptyVariables makes NAME= mean the default, as Compose and systemd files intend it. An empty
// POSTERN_LISTEN would otherwise replace the loopback address.
func unsetEmptyVariables() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "POSTERN_") && strings.TrimSpace(value) == "" {
			_ = os.Unsetenv(name) // fails only for a malformed name
		}
	}
}
