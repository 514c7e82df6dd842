// Command muster-provider-local is the plugin for the cloud "local".
package main

import (
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/local"
)

func main() {
	plugins.Serve(local.New())
}
