package usercmd

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
)

func exportCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export-certificate FOLDER",
		Short: "Write this user's certificate to files, for curl or Prometheus",
		Long: `Write what another program needs to call the API as this user: ca.crt,
client.crt, client.key, and the controllers' addresses, one a line, in addresses.
Whoever can read client.key can do all that the user can.

Every controller's certificate holds the name ` + api.ServerName + `, and no address.

It reads only this client's files, so it works while the controller is down.`,
		Example: "  muster export-certificate ~/muster-api",
		Args:    command.One("folder"),
	}
	target := command.ControllerFlag(env, cmd)
	force := cmd.Flags().Bool("force", false, "replace another key's files in the folder")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if args[0] == "" {
			return command.Usagef("the folder's name is empty")
		}
		controller, _, err := target.Resolve()
		if err != nil {
			return err
		}
		if err := export(controller, args[0], *force); err != nil {
			return err
		}
		env.Infof("wrote the certificate of user %q on controller %q to %s", controller.User, controller.Name, args[0])
		return nil
	}
	return cmd
}

func export(controller clientstore.Controller, dir string, force bool) error {
	if controller.Cert == "" || len(controller.Addresses) == 0 {
		return errors.Errorf("controller %q has not finished bootstrapping", controller.Name)
	}
	// The key comes first: it is what marks the folder as this user's.
	files := []struct{ name, content string }{
		{"client.key", controller.Key},
		{"client.crt", controller.Cert},
		{"ca.crt", controller.CACert},
		{"addresses", strings.Join(controller.Addresses, "\n") + "\n"},
	}
	if existing, _ := os.ReadFile(filepath.Join(dir, files[0].name)); string(existing) != controller.Key && !force {
		for _, file := range files {
			path := filepath.Join(dir, file.name)
			if _, err := os.Lstat(path); err == nil {
				return errors.Errorf("%s exists, and was not exported for this user; choose another folder, or use --force", path)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, file := range files {
		if err := atomicfile.Write(filepath.Join(dir, file.name), []byte(file.content), 0o600); err != nil {
			return err
		}
	}
	return nil
}
