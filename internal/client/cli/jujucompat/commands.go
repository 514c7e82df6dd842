// Package jujucompat handles command lines that were written for Juju 3.6. It adds
// the commands and flags that Juju has and muster lacks: each is either accepted, or
// refused with advice on what to type instead.
package jujucompat

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

// Adapt gives the muster command, which must be complete, Juju's other flags and commands.
func Adapt(root *cobra.Command) {
	addFlags(root)
	for _, group := range missingCommands {
		for name := range strings.FieldsSeq(group.names) {
			root.AddCommand(command.Missing(name, group.advice))
		}
	}
}

// missingCommands are Juju's commands and aliases that muster does not have, with
// what to do instead. A few are Juju 2.9's or 4's, which people type from habit.
var missingCommands = []struct{ names, advice string }{
	// Applications
	{"scale-application", `it is for Kubernetes; use "muster add-unit" and "muster remove-unit"`},
	{"application-storage", `give the number of instances with "muster deploy --storage" or "muster refresh --storage"`},
	{"debug-code debug-hook debug-hooks", `"muster show-unit" gives a failed hook's last lines, and "muster debug-log" all of its output`},
	{"set-application-base", `an application keeps its base; deploy it again under another name, with "muster deploy --base"`},
	{"charm-resources list-charm-resources", `"muster resources" lists those of an application that is deployed`},
	{"payloads list-payloads", `muster does not track payloads; "muster status" shows each unit's workload`},
	{"help-tool help-action-commands help-hook-commands", `each hook tool takes --help; run one with "muster exec --unit"`},
	{"find info download", `browse Charmhub at charmhub.io; "muster deploy --dry-run" shows which revision of a charm would be used`},
	{"agree agreements list-agreements", `muster does not ask for a charm's terms to be agreed; use "muster deploy"`},
	{"suspend-relation resume-relation", `they are for relations between models; within one, use "muster remove-relation" and "muster integrate"`},
	{
		"offer offers list-offers show-offer find-offers remove-offer consume remove-saas",
		`muster has no offers; give an application another's address, from "muster show-unit", with "muster config"`,
	},
	{"run-action", `use "muster run", which waits for the results unless it is given --background`},
	{"metrics collect-metrics set-meter-status", `muster collects no charm's metrics; Prometheus can read the controllers' with the files from "muster export-certificate"`},
	{
		`model-secret-backend secret-backends list-secret-backends add-secret-backend show-secret-backend update-secret-backend remove-secret-backend`,
		`muster keeps secrets only on its controllers; "muster secrets" lists them`,
	},

	// Machines and networks
	{
		`storage list-storage show-storage add-storage attach-storage detach-storage remove-storage import-filesystem
		storage-pools list-storage-pools create-storage-pool update-storage-pool remove-storage-pool`,
		noVolumes + `; "muster show-unit" lists a unit's, and "muster deploy --constraints" chooses the root disk`,
	},
	{
		"firewall-rules list-firewall-rules set-firewall-rule",
		`muster manages no firewall; set a machine's own with "muster exec"`,
	},
	{"add-space remove-space rename-space move-to-space", `muster reads spaces from the cloud; change them there, and run "muster reload-spaces"`},
	{"show-space", `use "muster spaces", or "muster subnets --space NAME"`},
	{"upgrade-machine upgrade-series", `install the machine again, with "muster reprovision-machine --base"`},
	{"import-ssh-key", `fetch the keys yourself, such as from https://github.com/USER.keys, and give them to "muster add-ssh-key"`},
	{"show-status", `use "muster status"`},
	{"get-annotations set-annotations", `muster has no annotations; "muster apply" gives machines labels`},

	// Models and controllers
	{"migrate", `a model cannot move to another controller; move its MAAS nodes with "muster remove-machine --keep-instance" and "muster adopt-machine"`},
	{"download-backup", `controllers keep no backups; "muster create-backup" writes one on this client`},
	{"sync-agent-binary upgrade-juju", `give the release's archive to "muster upgrade-controller", and then run "muster upgrade-model"`},
	{
		"disable-command enable-command disabled-commands list-disabled-commands enable-destroy-controller",
		`muster blocks no commands; "muster lock-machine" guards a machine against being wiped, and "muster add-user --access read" makes a user who can change nothing`,
	},
	{"documentation", `use "muster help COMMAND"`},

	// Clouds and credentials
	{"regions list-regions", `use "muster show-cloud CLOUD"`},
	{"default-region set-default-region", `set default-region in a credentials.yaml for "muster add-credential", or run "muster bootstrap CLOUD/REGION"`},
	{
		"default-credential set-default-credential set-default-credentials",
		`set default-credential in a credentials.yaml for "muster add-credential", or run "muster bootstrap --credential NAME"`,
	},
	{"show-credential show-credentials", `use "muster credentials CLOUD --format yaml"`},
	{"set-credential", `every model uses the controller's credential; change it with "muster update-credential CLOUD NAME -c CONTROLLER"`},
	{"autoload-credentials", `use "muster add-credential CLOUD -f FILE", which reads Juju's credentials.yaml`},
	{"update-public-clouds", `muster knows no public clouds; change one of your own with "muster update-cloud"`},
	{"add-k8s update-k8s remove-k8s", `muster does not run on Kubernetes; add a MAAS or an LXD with "muster add-cloud"`},

	// Users
	{"login", `users have certificates and no passwords; join a controller with "muster register"`},
	{"logout", `users have certificates and no sessions; "muster unregister" deletes this client's certificate`},
	{"change-user-password", `users have certificates and no passwords; "muster reset-user" replaces a certificate`},
	{"disable-user", `"muster reset-user" locks a user out until they get the new token, and "muster remove-user" for good`},
	{"grant-cloud revoke-cloud", `only superusers add models; "muster grant" gives a user access to one`},
}
