package clustercmd

import (
	"context"
	stderrors "errors"
	"fmt"
	"time"

	"filippo.io/age"
	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/client/bootstrap"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/restore"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/recovery/backup"
)

type restoreFlags struct {
	decryption            decryptFlags
	prompt                *command.Prompt
	name, to, credential  string
	agentVersion          string
	constraints, archives []string
	timeout               time.Duration
	dryRun                bool
}

func restoreCommand(env *command.Env) *cobra.Command {
	var flags restoreFlags
	cmd := &cobra.Command{
		Use:   "restore-backup FILE",
		Short: "Bring a controller back on a new machine, when all its machines are gone",
		Long: `Check a backup, start a new controller from it in the same cloud, and tell the
surviving machines its address. This client need not know the controller.

It asks first. It refuses while the old controllers have quorum, and releases
none of them. Machines that were being added or removed are held: muster leaves
them alone until they start, or you retry or remove them. Instances that the backup

has no record of are reported and left running.

A backup of an older release is upgraded to the one installed beside muster, as
by upgrade-controller. To go back from an upgrade, name the backup's own release
with --agent-version.

If it is killed, run it again: that finishes the restore, or releases its node.`,
		Example: `  muster restore-backup prod.tar.age --identity key.txt
  muster restore-backup prod.tar --to zone=b
  muster restore-backup before-upgrade.tar --agent-version 1.0.0`,
		Args: command.One("backup file"),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd.Context(), env, args[0]) },
	}
	flags.prompt = command.PromptFlag(env, cmd)
	flags.decryption.add(cmd)
	set := cmd.Flags()
	set.StringVar(&flags.name, "name", "", "the controller's `name` on this client (default: the one it had)")
	set.StringVar(&flags.to, "to", "", "the new controller's `placement`: zone=NAME, a hostname or system-id=ID")
	set.StringArrayVar(&flags.constraints, "constraints", nil, "`constraints` that override the old controllers'")
	set.StringVar(&flags.credential, "credential", "", "the `name` of a credential to use in place of the backup's")
	set.StringVar(&flags.agentVersion, "agent-version", "", "the `version` to run (default: the newer of the backup's and this client's)")
	set.StringArrayVar(&flags.archives, "agent-archive", nil, "an `archive` of the newer release, for an architecture that is not installed here (repeatable)")
	set.DurationVar(&flags.timeout, "timeout", 0, "give up after this long (default: provisioning-timeout, plus the wait for any release that the old controllers had requested)")
	set.BoolVar(&flags.dryRun, "dry-run", false, "only check that the file can be opened and is intact")
	return cmd
}

func (f *restoreFlags) run(ctx context.Context, env *command.Env, path string) (err error) {
	request := restore.Request{Name: f.name, CredentialName: f.credential, Timeout: f.timeout, AgentVersion: f.agentVersion, Archives: f.archives}
	if request.Constraints, err = constraints.Parse(f.constraints...); err != nil {
		return command.Usagef("--constraints: %w", err)
	}
	if request.Placement, err = placement.Parse(f.to); err != nil {
		return command.Usagef("--to: %w", err)
	}
	if f.timeout < 0 {
		return command.Usagef("--timeout cannot be negative")
	}
	if f.agentVersion != "" && !version.Valid(f.agentVersion) {
		return command.Usagef("--agent-version: %q is not a version such as 1.2.0", f.agentVersion)
	}
	catalogue := catalogue{env}
	scratch, removeScratch, err := restore.NewScratch()
	if err != nil {
		return err
	}
	defer removeScratch()
	request.Backup, err = backup.Unpack(path, scratch, func() ([]age.Identity, error) { return f.decryption.read(ctx, env) })
	if _, unwritten := stderrors.AsType[*backup.WriteError](err); unwritten {
		return fmt.Errorf("%w; the backup is unpacked there, so make room or set TMPDIR to another folder", err)
	} else if err != nil {
		return err
	}
	about := fmt.Sprintf("a backup of %q at release %s, taken at %s", request.Backup.Cluster.Name, request.Backup.Cluster.Version, request.Backup.Taken.Format(time.RFC3339))
	if f.dryRun {
		return env.Printf("%s is intact: %s", path, about)
	}
	if f.credential != "" {
		cloud, err := catalogue.resolve(ctx, string(request.Backup.Cloud().Name), f.credential)
		if err != nil {
			return err
		}
		request.Credential = cloud.Spec.Credential
	}
	if err := catalogue.followBackupsCloud(ctx, &request); err != nil {
		return err
	}
	request.Waiting = func(reason string) { env.Infof("%s", reason) }
	job, err := restore.Prepare(ctx, env.Store, request, env.Logger())
	if err != nil {
		return err
	}
	defer job.Close()
	question, err := describeRestore(env, f.prompt.Explainf, job, about)
	if err != nil {
		return err
	}
	if err := f.prompt.Confirm(ctx, question); err != nil {
		return err
	}
	signer, err := bootstrap.ClientKey(env.Store)
	if err != nil {
		return errors.Annotate(err, "the client's SSH key")
	}
	progress := env.StartProgress()
	result, err := job.Run(ctx, signer, progress)
	progress.Close()
	if err != nil {
		return err
	}
	env.Infof("Controller %q is running again, at %s", job.Name, domain.JoinIDs(result.Addresses))
	reportSurvivors(env, job, job.Tell(ctx, result.Addresses), result.Addresses[0])
	return switchTo(env, job.Name, result)
}
