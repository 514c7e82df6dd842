package enrol

import (
	"context"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/plugins"
)

// installTimeout allows for a slow download, and for another install to end first.
const installTimeout = 10 * time.Minute

// adoptableScript lets pass an agent that no claim goes with: the cloud has
// shown that no cluster counts on it.
const adoptableScript = rootCheck + `
[ ! -e ` + plugins.AgentDir + `-claim ] || { echo "unfit is a manual machine of some muster cluster, as ` + plugins.AgentDir + `-claim shows; remove it there first"; exit; }
for program in curl flock sha256sum; do
	command -v $program >/dev/null || { echo "unfit has no $program"; exit; }
done
` + systemCheck

// CheckAdoptable logs in, changes nothing, and refuses a host that an agent
// could not be installed on.
func (h *Host) CheckAdoptable(ctx context.Context) error { return h.inspect(ctx, adoptableScript) }

// Install runs a script as root. It travels as input, so it may hold secrets.
func (h *Host) Install(ctx context.Context, script string) error {
	_, err := h.run(ctx, installTimeout, `[ "$(id -u)" = 0 ] && exec sh -s || exec sudo -n sh -s`, script)
	return errors.Annotate(err, "installing the agent")
}
