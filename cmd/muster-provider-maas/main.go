// Command muster-provider-maas is the plugin that muster launches for MAAS clouds.
package main

import (
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas"
)

func main() { plugins.Serve(maas.New()) }
