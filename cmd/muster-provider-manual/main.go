// Command muster-provider-manual is the plugin for clouds of type manual.
package main

import (
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/manual"
)

func main() {
	plugins.Serve(manual.New())
}
