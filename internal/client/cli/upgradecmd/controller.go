package upgradecmd

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/release"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/core/domain"
)

const uploadTimeout = 30 * time.Minute

func controllerCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade-controller [ARCHIVE...]",
		Short: "Move the controllers to another release, or add an architecture",
		Long: `Move the controllers to the release in some archives, one for each architecture.
Without an archive, it is the release that is installed beside muster.

Controllers restart one at a time, the leader last, and only while the others
have quorum. The first that does not come back healthy returns to its old binary,
and the upgrade stops. Once all run the new release, the cluster starts using its
plugins and its storage format, and the controller model's other machines are
upgraded. Upgrade each other model with upgrade-model.
An archive of the release that is running only adds its architecture.`,
		Example: `  muster upgrade-controller muster-1.1.0-linux-amd64.tar.gz --dry-run
  muster upgrade-controller muster-1.1.0-linux-*.tar.gz
  muster upgrade-controller --agent-version 1.0.0`,
	}
	target := command.ControllerFlag(env, cmd)
	o := newOptions(env, cmd, "the `version` to run; without an archive, one that the controller already has, to cancel an upgrade or try it again")
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, archives []string) error {
		programs, err := o.chooseRelease(ctx, conn, archives)
		if err != nil {
			return err
		}
		defer programs.Close()
		return o.upgradeController(ctx, conn, programs, len(archives) > 0 || o.version != "")
	})
	return cmd
}

// chooseRelease returns the release to run. It has no binaries if the controller has them already.
func (o *options) chooseRelease(ctx context.Context, conn *command.Conn, archives []string) (*release.Release, error) {
	if len(archives) == 0 && o.version != "" {
		present, err := command.Call(ctx, conn.Upgrades().GetUpgrade, &musterv1.GetUpgradeRequest{Model: domain.ControllerModelName})
		if err != nil {
			return nil, err
		}
		if o.version == present.GetVersion() || o.version == present.GetTargetVersion() {
			return &release.Release{Build: version.Build{Number: o.version}}, nil
		}
	}
	if len(archives) == 0 {
		installed, err := release.Installed()
		if err != nil {
			return nil, err
		}
		archives = []string{installed}
	}
	programs, err := release.Open(archives...)
	if err == nil && o.version != "" && programs.Number != o.version {
		programs.Close()
		return nil, errors.Errorf("%s is release %s; for %s, give its archive", archives[0], programs.Number, o.version)
	}
	return programs, err
}

// upgradeController downgrades only to a release that the operator named, and not to
// whichever an out-of-date client has beside it.
func (o *options) upgradeController(ctx context.Context, conn *command.Conn, programs *release.Release, named bool) error {
	request := &musterv1.UpgradeControllerRequest{Version: programs.Number, Format: int32(programs.Format), HealthTimeout: durationpb.New(o.healthTimeout), DryRun: true}
	for _, binary := range programs.Binaries {
		request.Programs = append(request.Programs, &musterv1.Program{
			Name: string(binary.Name), Arch: binary.Arch, Sha256: string(binary.SHA256), Size: binary.Size,
		})
	}
	plan, err := command.Call(ctx, conn.Upgrades().UpgradeController, request)
	if err != nil {
		return err
	}
	for _, later := range []string{plan.GetFromVersion(), plan.GetSuperseded()} {
		if !named && version.Older(programs.Number, later) {
			return errors.Errorf("the release installed here, %[1]s, is older than the controller's %[2]s; to go back to it, give --agent-version %[1]s", programs.Number, later)
		}
	}
	lines := describePlan(conn.Record.Name, programs.Number, plan)
	if len(lines) == 0 {
		o.env.Infof("controller %q runs %s already; nothing to do", conn.Record.Name, programs.Number)
		return nil
	}
	if agreed, err := o.agree(ctx, lines); !agreed {
		return err
	}
	for _, program := range plan.GetTaken() {
		o.env.Infof("uploading %s for %s", program.GetName(), program.GetArch())
		if err := upload(ctx, conn, programs.Paths[domain.Digest(program.GetSha256())], program); err != nil {
			return errors.Annotatef(err, "uploading %s", program.GetName())
		}
	}
	request.DryRun = false
	if _, err := command.Call(ctx, conn.Upgrades().UpgradeController, request); err != nil {
		return err
	}
	if err := o.follow(ctx, conn, domain.ControllerModelName, programs.Number); err != nil || o.noWait {
		return err
	}
	conn.Remember(func(c *clientstore.Controller) { c.Cached.Version = programs.Number })
	if plan.GetFromVersion() != programs.Number {
		o.env.Infof(`controller %q now runs %s; next, run "muster upgrade-model -m MODEL" for each other model`, conn.Record.Name, programs.Number)
	}
	return nil
}

func upload(ctx context.Context, conn *command.Conn, path string, program *musterv1.Program) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	return conn.Upload(ctx, file, program.GetSize(), program.GetSha256())
}

// describePlan returns nothing if the upgrade would change nothing.
func describePlan(controller, to string, plan *musterv1.UpgradeControllerResponse) (lines []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	from, verb := plan.GetFromVersion(), "upgrade"
	if version.Older(to, from) {
		verb = "downgrade"
	}
	var plugins []string
	for _, program := range plan.GetTaken() {
		if cloudType, isPlugin := strings.CutPrefix(program.GetName(), string(domain.PluginBinary(""))); isPlugin {
			plugins = append(plugins, cloudType)
		}
	}
	slices.Sort(plugins)
	add(plan.GetSuperseded() != "", "will cancel the upgrade to %s", plan.GetSuperseded())
	add(from != to, "will %s controller %q from %s to %s", verb, controller, from, to)
	add(len(plan.GetMachines()) > 0, "will restart the agent as %s on %s", to, describe.MachineList(plan.GetMachines()))
	add(len(plan.GetAddedArches()) > 0, "will add the agent for %s", domain.JoinIDs(plan.GetAddedArches()))
	add(len(plan.GetDroppedArches()) > 0, "will drop the agent for %s, which no machine uses", domain.JoinIDs(plan.GetDroppedArches()))
	add(len(plugins) > 0, "will install the plugins for %s", domain.JoinIDs(slices.Compact(plugins)))
	add(plan.GetToFormat() > plan.GetFromFormat(), "will then convert the stored state from format %d to %d, after which there is no way back to %s",
		plan.GetFromFormat(), plan.GetToFormat(), from)
	return lines
}
