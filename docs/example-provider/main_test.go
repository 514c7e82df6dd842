package main

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/plugintest"
)

func TestConformance(t *testing.T) {
	binary, err := filepath.Abs("muster-provider-example")
	if err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	plugintest.Run(t, plugintest.Config{Binary: binary, Cloud: plugins.Cloud{Endpoint: t.TempDir()}, Processes: true})
}
