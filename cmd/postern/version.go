package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is set by a release build. Other builds report the module version from the build information.
var version string

type versionCommand struct{}

func (*versionCommand) Help() string {
	return `Example:

	postern version`
}

func getVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok && version == "" {
		return build.Main.Version
	}
	return version
}

func (*versionCommand) Run() error {
	_, err := fmt.Printf("postern %s (%s, %s/%s)\n", getVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
