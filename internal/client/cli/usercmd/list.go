package usercmd

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

type userView struct {
	Name   string        `json:"user-name" yaml:"user-name"`
	Access domain.Access `json:"access" yaml:"access"`
	// Models has the user's grants, by the model's name.
	Models map[string]domain.ModelAccess `json:"models,omitempty" yaml:"models,omitempty"`
	// Disabled is Juju's key for a user who is suspended.
	Disabled bool `json:"disabled,omitempty" yaml:"disabled,omitempty"`
	// State is "registered", "invited", "token expired" or "suspended".
	State        string    `json:"state" yaml:"state"`
	TokenExpires time.Time `json:"token-expires,omitzero" yaml:"token-expires,omitempty"`
	// OlderSuspended is set for the admin of a restore, whose new certificate works.
	OlderSuspended bool `json:"older-certificates-suspended,omitempty" yaml:"older-certificates-suspended,omitempty"`

	current bool
}

func listCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "users [MODEL]",
		Aliases: []string{"list-users"},
		Short:   "List a controller's users",
		Long:    "List a controller's users. A * marks this client's user. A user whom a restore has\nsuspended is locked out until enable-user. With MODEL, list only those who have\naccess to it.",
		Example: "  muster users\n  muster users --format json",
		Args:    command.AtMost(1),
	}
	target := command.ControllerFlag(env, cmd)
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[[]userView]{"tabular": writeUsers})
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		users, err := listUsers(ctx, conn)
		if err != nil {
			return err
		}
		if len(args) > 0 {
			model, err := conn.FindModel(ctx, args[0])
			if err != nil {
				return err
			}
			users = lists.Filter(users, func(user userView) bool { return user.Access != domain.NoAccess || user.Models[model.GetName()] != "" })
		}
		return output.Write(users)
	})
	return cmd
}

func listUsers(ctx context.Context, conn *command.Conn) ([]userView, error) {
	response, err := command.Call(ctx, conn.Users().ListUsers, &musterv1.ListUsersRequest{})
	if err != nil {
		return nil, err
	}
	var users []userView
	for _, user := range response.GetUsers() {
		view := userView{Name: user.GetName(), Access: accessNames[user.GetAccess()], current: user.GetName() == conn.Record.User}
		view.Models = map[string]domain.ModelAccess{}
		for _, grant := range user.GetGrants() {
			view.Models[grant.GetModel()] = describe.ModelAccess(grant.GetAccess())
		}
		switch {
		case user.GetRegistered():
			view.State, view.OlderSuspended = "registered", user.GetSuspended()
		case user.GetSuspended():
			view.State, view.Disabled = "suspended", true
		case user.GetTokenExpired():
			view.State = "token expired"
		default:
			view.State, view.TokenExpires = "invited", user.GetTokenExpires().AsTime().Truncate(time.Second)
		}
		users = append(users, view)
	}
	return users, nil
}

func writeUsers(w io.Writer, users []userView) error {
	const modelsColumn = 3
	var table command.Table
	table.Row("Name", "Access", "State", "Models")
	for _, user := range users {
		if user.current {
			user.Name += "*"
		}
		if !user.TokenExpires.IsZero() {
			user.State += " until " + describe.LocalTimes(time.Local).Full(timestamppb.New(user.TokenExpires))
		}
		if user.OlderSuspended {
			user.State += " (older certificates suspended)"
		}
		grants := lists.Map(slices.Sorted(maps.Keys(user.Models)), func(model string) string { return model + ":" + string(user.Models[model]) })
		table.Row(user.Name, string(user.Access), user.State, strings.Join(grants, " "))
	}
	if !slices.ContainsFunc(users, func(user userView) bool { return len(user.Models) > 0 }) {
		table.Omit(modelsColumn)
	}
	return table.Write(w)
}
