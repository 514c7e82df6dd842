package containers

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/standin"
)

const (
	noImageFile  = standin.NoImageFile
	badStartFile = standin.BadStartFile
)

func TestMain(m *testing.M) { standin.Main(m) }

// bootstrap returns a cluster whose machines and containers are all instances
// of the sandbox.
func bootstrap(t *testing.T) *harness.Cluster {
	t.Helper()
	sandbox := harness.New(t)
	standin.Install(t, sandbox, "rack", "lxd")
	clouds := filepath.Join(sandbox.Home, "clouds.yaml")
	write(t, clouds, fmt.Sprintf("clouds:\n  rack:\n    type: rack\n    endpoint: %q\n", standin.Folder(sandbox)))
	sandbox.MustRun(t, "add-cloud", "rack", clouds)
	return sandbox.Bootstrap(t, "rack", "hosts")
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}
