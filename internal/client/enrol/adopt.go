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
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	if _, err := h.runUntil(ctx, `[ "$(id -u)" = 0 ] && exec sh -s || exec sudo -n sh -s`, script); err != nil {
		return errors.Annotate(err, "installing the agent")
	}
	return nil
}
