package clustercmd

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/recovery/backup"
	"github.com/muster-ha/muster/internal/recovery/redirect"
)

// downloadTimeout allows for the binaries to cross a slow link.
const downloadTimeout = time.Hour

// BackupCommands returns the commands for before and after a disaster.
func BackupCommands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{createBackupCommand(env), restoreCommand(env), reconnectCommand(env)}
}

func createBackupCommand(env *command.Env) *cobra.Command {
	var filename string
	var encryption encryptFlags
	cmd := &cobra.Command{
		Use:   "create-backup [NOTES]",
		Short: "Save a controller's state, agent and plugins to a file",
		Long: `Save a consistent copy of a running controller's state, with its agent and
plugins, and print the file's name. No existing file is overwritten.

The file holds the cluster's keys and cloud credentials, so say how to protect it:
with age recipients, with a passphrase, or not at all with --unencrypted. With
none of these, a passphrase is asked for on a terminal; elsewhere it is an error.

NOTES is accepted, as in Juju, and ignored.`,
		Example: `  muster create-backup --recipients-file team.txt
  muster create-backup --filename prod.tar.age --passphrase`,
		Args: command.AtMost(1),
	}
	target := command.ModelFlags(env, cmd)
	cmd.Flags().StringVar(&filename, "filename", "", "the `file` to write (default muster-backup-NAME-TIME.tar)")
	encryption.add(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("filename") && filename == "" {
			return command.Usagef("--filename is empty")
		}
		if len(args) > 0 {
			env.Warnf("ignoring %q: a backup keeps no notes, and --filename names it", args[0])
		}
		return nil
	}
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		recipients, err := encryption.read(cmd, env)
		if err != nil {
			return err
		}
		if filename == "" {
			filename = fmt.Sprintf("muster-backup-%s-%s.tar", conn.Record.Name, time.Now().UTC().Format("20060102-150405"))
			if len(recipients) > 0 {
				filename += ".age"
			}
		}
		if err := backup.CheckFree(filename); err != nil {
			return err
		}
		// Without quorum, this call also gives a clearer error than the download would.
		if err := saveGeneration(ctx, env, conn); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
		defer cancel()
		response, err := requestBackup(ctx, conn)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if _, err := backup.Save(filename, response.Body, recipients); err != nil {
			return err
		}
		if len(recipients) == 0 {
			env.Warnf("the backup is not encrypted, and holds the cluster's keys and cloud credentials; see --recipient and --passphrase")
		}
		return env.Printf("%s", filename)
	})
	return cmd
}

func requestBackup(ctx context.Context, conn *command.Conn) (*http.Response, error) {
	response, err := conn.Get(ctx, backup.URLPath)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusForbidden {
		return nil, errors.Forbiddenf("user %q may not take a backup; ask an admin", conn.Record.User)
	}
	return nil, errors.Annotate(api.ResponseError(response), "the controller could not make a backup")
}

// saveGeneration saves, in this client's files, the generation of a cluster that
// accepts this client, so that kill-controller works after a recovery.
func saveGeneration(ctx context.Context, env *command.Env, conn *command.Conn) error {
	// ReadController would refuse a user who has only some models, and they too must reconnect.
	cluster, err := command.Call(ctx, conn.Controller().GetController, &musterv1.GetControllerRequest{})
	if err != nil {
		return err
	}
	return raiseGeneration(env, conn.Record, cluster.GetGeneration())
}

func raiseGeneration(env *command.Env, record clientstore.Controller, generation uint64) error {
	resources, err := teardown.Open(env.Store, record)
	if err != nil || resources.Generation >= generation {
		return err
	}
	resources.Generation = generation
	return resources.Save()
}

func reconnectCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reconnect [ADDRESS]",
		Short: "Bring this client up to date after a recovery or a restore",
		Long: `Tell this client about a controller that was recovered, or that another client
restored. Give its ADDRESS if that is new. Nothing is saved unless the same
cluster answers there.

Each recovery or restore starts a new generation of the controller, and
kill-controller releases no instance of a generation that this client has not seen.
If no controller answers any more, give the generation's number with --generation.`,
		Example: "  muster reconnect\n  muster reconnect 10.0.4.7 -c prod",
		Args:    command.AtMost(1),
	}
	target := command.ControllerFlag(env, cmd)
	generation := cmd.Flags().Uint32("generation", 0, "contact no controller, and accept generations up to this `number`, which kill-controller reports")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		onTrust := cmd.Flags().Changed("generation")
		if onTrust && (len(args) > 0 || *generation == 0) {
			return command.Usagef("--generation takes a number from 1, and no address")
		}
		record, _, err := target.Resolve()
		if err != nil {
			return err
		}
		if onTrust {
			if err = raiseGeneration(env, record, uint64(*generation)); err == nil {
				env.Infof("This client can now release the instances of controller %q up to generation %d", record.Name, *generation)
			}
			return err
		}
		if len(args) > 0 {
			address, err := redirect.ParseAddress(args[0], record.Addresses)
			if err != nil {
				return command.Usagef("%w", err)
			}
			// The operator has chosen this controller, whatever its generation.
			record.Addresses, record.Generation = []string{address}, 0
		}
		conn, err := env.Connect(record)
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := saveGeneration(cmd.Context(), env, conn); err != nil {
			return err
		}
		if err := env.Store.Update(record.Name, func(c *clientstore.Controller) { c.Addresses = conn.Addresses() }); err != nil {
			return err
		}
		env.Infof("Controller %q is at %s", record.Name, conn.Addresses()[0])
		return nil
	}
	return cmd
}
