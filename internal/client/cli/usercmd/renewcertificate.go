package usercmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/pki"
)

func renewCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "renew-certificate",
		Short:   "Renew this client's certificate, even if it has expired",
		Example: "  muster renew-certificate",
		Args:    command.AtMost(0),
	}
	target := command.ControllerFlag(env, cmd)
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		renewed, err := conn.RenewCertificate(ctx)
		if err != nil {
			return err
		}
		certificate, err := pki.ParseCertificate(renewed)
		if err == nil {
			env.Infof("renewed the certificate for controller %q until %s", conn.Record.Name, certificate.NotAfter.Format(time.DateOnly))
		}
		return err
	})
	return cmd
}
