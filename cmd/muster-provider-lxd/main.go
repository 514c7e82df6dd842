// Command muster-provider-lxd is the plugin for clouds of type lxd.
package main

import (
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd"
)

func main() {
	plugins.Serve(lxd.New())
}
