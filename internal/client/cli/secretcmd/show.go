package secretcmd

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

func listCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "secrets",
		Aliases: []string{"list-secrets"},
		Short:   "List the secrets of users and charms, without their content",
		Example: "  muster secrets\n  muster secrets --owner postgresql --format yaml",
		Args:    command.AtMost(0),
	}
	target := command.ModelFlags(env, cmd)
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[secretViews]{"tabular": writeTable})
	owner := cmd.Flags().String("owner", "", "list only those of an application or a unit, given by name or as application-web or unit-web-0")
	revisions := cmd.Flags().Bool("revisions", false, "in yaml and json, describe every revision")
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		response, err := command.Call(ctx, conn.Secrets().ListSecrets, &musterv1.ListSecretsRequest{Model: conn.Model, AllRevisions: *revisions})
		if err != nil {
			return err
		}
		views := secretViews{}
		for _, secret := range response.GetSecrets() {
			if *owner == "" || slices.Contains(ownerNames(secret), *owner) || secret.GetOwner() == "" && strings.HasPrefix(*owner, "model-") {
				views[secret.GetId()] = viewSecret(secret, *revisions)
			}
		}
		if len(views) == 0 && output.Format() == "tabular" {
			env.Infof("no secrets to show")
		}
		return output.Write(views)
	})
	return cmd
}

// ownerNames returns the ways in which --owner may name a secret's owner.
func ownerNames(secret *musterv1.Secret) []string {
	owner := domain.SecretParty(secret.GetOwner())
	if owner == domain.ModelUsers {
		return []string{modelOwner}
	}
	if unit, isUnit := owner.Unit(); isUnit {
		return []string{string(unit), unit.Tag()}
	}
	return []string{string(owner), "application-" + string(owner)}
}

func showCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show-secret NAME|URI",
		Short: "Describe a secret, or reveal its content",
		Long: "Describe a secret, and say who may read it. --reveal adds its content: that needs\n" +
			"superuser access, and is recorded in the audit log.",
		Example: "  muster show-secret db-login --revisions\n  muster show-secret db-login --reveal --revision 2",
		Args:    cobra.MatchAll(secretFirst(secretArgument), command.AtMost(1)),
	}
	target := command.ModelFlags(env, cmd)
	output := command.OutputFlags(env, cmd, "yaml", command.Formats[secretViews]{})
	reveal := cmd.Flags().Bool("reveal", false, "show the content")
	revisions := cmd.Flags().Bool("revisions", false, "describe every revision")
	revision := revisionFlag(cmd, "show this revision, and not the latest")
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		request := &musterv1.ListSecretsRequest{Model: conn.Model, Secret: args[0], AllRevisions: *revisions || *revision != 0}
		response, err := command.Call(ctx, conn.Secrets().ListSecrets, request)
		if err != nil {
			return err
		}
		views := secretViews{}
		for _, secret := range response.GetSecrets() {
			view := viewSecret(secret, *revisions)
			shown := int64(view.Revision)
			if *revision != 0 {
				chosen, found := lists.Find(secret.GetRevisions(), func(r *musterv1.SecretRevision) bool { return r.GetNumber() == *revision })
				if shown = *revision; !found {
					return domain.SecretRevisionNotFound(domain.SecretID(secret.GetId()), int(shown))
				}
				if !*revisions && !*reveal {
					view.Revisions = []revisionView{viewRevision(chosen)}
				}
			}
			if *reveal {
				revealed, err := command.Call(ctx, conn.Secrets().RevealSecret, &musterv1.RevealSecretRequest{Model: conn.Model, Secret: secret.GetId(), Revision: shown})
				if err != nil {
					return err
				}
				view.reveal(revealed.GetContent())
			}
			views[secret.GetId()] = view
		}
		return output.Write(views)
	})
	return cmd
}
