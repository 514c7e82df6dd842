// Package dashboardcmd holds the command dashboard.
package dashboardcmd

import (
	"context"
	"os/exec"
	"syscall"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/dashboard"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
)

// Commands returns the package's commands. cli is what the dashboard's buttons run commands with.
func Commands(cli actions.CLI) func(*command.Env) []*cobra.Command {
	return func(env *command.Env) []*cobra.Command { return []*cobra.Command{dashboardCommand(env, cli)} }
}

func dashboardCommand(env *command.Env, cli actions.CLI) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Show the controllers and their models in a browser",
		Long: `Serve a live view of the controllers and their models on 127.0.0.1, print its URL,
and open that in a browser. The command runs until it is interrupted.

The dashboard acts as you, with your certificate, and shows only what you may see.
Whoever has the URL can do the same, so keep it to yourself. To use it from another
machine, give --port and --no-browser, and forward that port with "ssh -L".`,
		Example: "  muster dashboard\n  muster dashboard -c prod --port 8900 --no-browser",
		Args:    command.AtMost(0),
	}
	port := cmd.Flags().Uint16("port", 0, "listen on this `port` (default: any that is free)")
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the URL")
	cmd.RunE = command.ControllerFlag(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		server, err := dashboard.Listen(ctx, dashboard.Config{
			Env: env, Conn: conn, CLI: cli, TakesController: takesController(cmd.Root()), Port: *port, Clock: clock.WallClock,
		})
		if errors.Is(err, syscall.EADDRINUSE) {
			return errors.Errorf("port %d is in use; give another --port, or none for any that is free", *port)
		} else if err != nil {
			return err
		}
		defer server.Close()
		if err := env.Printf("%s", server.URL()); err != nil {
			return err
		}
		env.Infof("Serving the dashboard of controller %s as %s. To stop, press Ctrl-C.", conn.Record.Name, conn.Record.User)
		if !*noBrowser {
			openBrowser(env, server.LaunchURL())
		}
		return server.Serve(ctx)
	})
	return cmd
}

func takesController(root *cobra.Command) func(string) bool {
	takes := map[string]bool{}
	for _, cmd := range root.Commands() {
		flag := cmd.Flags().Lookup("controller")
		takes[cmd.Name()] = flag != nil && !flag.Hidden
	}
	return func(name string) bool { return takes[name] }
}

// openBrowser does not wait. xdg-open may last as long as the browser, which must outlive this command.
func openBrowser(env *command.Env, url string) {
	opener := exec.Command("xdg-open", url)
	opener.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	go func() {
		if err := opener.Run(); err != nil {
			env.Infof("No browser could be opened (xdg-open: %v). Open the URL yourself.", err)
		}
	}()
}
