// Command plugin is muster-provider-local with the instant cloud beside it.
package main

import (
	"github.com/muster-ha/muster/acceptancetests/bench/internal/instant"
	"github.com/muster-ha/muster/plugins"
)

func main() { plugins.Serve(instant.NewProvider()) }
