package applicationcmd

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/client/cli/bundlecmd"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// charmOnlyFlags are those of deploy whose job a bundle's own keys do.
var charmOnlyFlags = []string{"num-units", "to", "base", "series", "constraints", "channel", "revision", "config", "bind", "resource", "storage"}

// bundleFlags are the flags of deploy that are only for a bundle.
type bundleFlags struct{ overlays, mappings []string }

func (f *bundleFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.overlays, "overlay", nil, "a `file` whose values override a bundle's (repeatable)")
	cmd.Flags().StringSliceVar(&f.mappings, "map-machines", nil, "use the model's machines for a bundle's, as `name=id`; \"existing\" uses machine 3 for its 3")
}

// bundlePath is false for a word that could also be a name on Charmhub, which parseCharm then refuses.
func bundlePath(text string) (path string, isBundle bool) {
	path, _ = strings.CutPrefix(text, "local:")
	_, notName := domain.ParseApplicationName(text)
	return path, notName != nil && applyfile.IsBundle(path)
}

func (c *deploy) checkBundleFlags(cmd *cobra.Command, path string) error {
	if given := lists.Filter(charmOnlyFlags, cmd.Flags().Changed); len(given) > 0 {
		return command.Usagef("%s is a bundle, so --%s cannot be used; put the setting in the bundle, or in a file for --overlay", path, strings.Join(given, " and --"))
	}
	if cmd.Flags().NArg() > 1 {
		return command.Usagef("%s is a bundle, which names its own applications", path)
	}
	return c.wait.Validate(c.flags.dryRun)
}

func (c *deploy) runBundle(cmd *cobra.Command, target *command.Target, path string) error {
	if err := c.checkBundleFlags(cmd, path); err != nil {
		return err
	}
	declared := &musterv1.ApplyRequest{DryRun: c.flags.dryRun}
	if err := bundlecmd.ParseMappings(c.bundle.mappings, declared); err != nil {
		return err
	}
	path, discard, err := applyfile.Unpack(path)
	defer discard()
	if err != nil {
		return err
	}
	file, err := applyfile.ReadBundle(path, c.bundle.overlays...)
	if err != nil {
		return err
	}
	if err := bundlecmd.CheckTrust(c.env, file.Bundle, c.flags.trust, c.request.GetForce()); err != nil {
		return err
	}
	for _, ignored := range file.Ignored {
		c.env.Warnf("ignoring %s", ignored)
	}
	if file.Model != "" {
		if err := target.Pin(file.Model); err != nil {
			return err
		}
	}
	conn, err := target.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := bundlecmd.SelectMappings(cmd.Context(), conn, declared); err != nil {
		return err
	}
	declared.Model, declared.Controllers, declared.Machines = conn.Model, int32(file.Controllers), lists.Map(file.Machines, bundlecmd.WireGroup)
	return c.sendBundle(cmd.Context(), conn, file.Bundle, &musterv1.DeployBundleRequest{Declaration: declared, Force: c.request.GetForce()})
}

func (c *deploy) sendBundle(ctx context.Context, conn *command.Conn, bundle *applyfile.Bundle, request *musterv1.DeployBundleRequest) error {
	if err := UploadBundle(ctx, c.env, conn, bundle); err != nil {
		return err
	}
	request.Applications, request.Relations = bundlecmd.WireWorkloads(bundle.Workloads)
	before, err := c.wait.ReadBefore(ctx, conn)
	if err != nil {
		return err
	}
	response, err := bundlecmd.Send(ctx, c.env, conn, request)
	if err != nil {
		return err
	}
	var table command.Table
	for _, change := range bundlecmd.Changes(response) {
		table.Row(change.Row()...)
	}
	if err := table.Write(c.env.Stdout); err != nil {
		return err
	}
	prospects := lists.Map(response.GetProspects(), func(p *musterv1.Prospect) string { return describe.ProspectOf(p).String() })
	if err := command.WriteLines(c.env.Stdout, prospects...); err != nil {
		return err
	}
	describe.WarnOfIgnoredConstraints(c.env, response.GetDeclaration().GetIgnoredConstraints())
	bundlecmd.Warn(c.env, response)
	switch {
	case len(response.GetChanges()) == 0:
		c.env.Infof("nothing to change")
	case c.flags.dryRun:
		c.env.NoteDryRun()
	default:
		c.env.Infof("deployed the bundle to model %s", conn.Model)
	}
	return c.wait.Follow(ctx, conn, wait.Settled(conn.Model, lists.Map(request.GetApplications(), (*musterv1.BundleApplication).GetName), before))
}

// UploadBundle sends a bundle's local charms and resources to the controllers, each once, and fills in
// their digests. It checks them all first, so that a mistake does not wait for the other uploads.
func UploadBundle(ctx context.Context, env *command.Env, conn *command.Conn, bundle *applyfile.Bundle) error {
	charms := map[string]*preparedCharm{}
	defer func() {
		for _, prepared := range charms {
			prepared.discard()
		}
	}()
	// archives has, by the path in the bundle, the file to send.
	archives := map[string]string{}
	for _, application := range bundle.Applications {
		local := bundle.Local[application.Name]
		if local.Charm != "" && charms[local.Charm] == nil {
			if err := checkCharmPath(local.Charm); err != nil {
				return errors.Annotatef(err, "application %s", application.Name)
			}
			prepared, err := charmReference{path: local.Charm}.prepare()
			if err != nil {
				return errors.Annotatef(err, "application %s", application.Name)
			}
			charms[local.Charm], archives[local.Charm] = prepared, prepared.archive
		}
		for _, name := range slices.Sorted(maps.Keys(local.Resources)) {
			path := local.Resources[name]
			if err := checkResourceFile(name, path); err != nil {
				return errors.Annotatef(err, "application %s", application.Name)
			}
			archives[path] = path
		}
	}
	digests := map[string]domain.Digest{}
	for _, path := range slices.Sorted(maps.Keys(archives)) {
		digest, err := upload(ctx, env, conn, archives[path], path)
		if err != nil {
			return err
		}
		digests[path] = domain.Digest(digest)
	}
	for i, application := range bundle.Applications {
		local := bundle.Local[application.Name]
		if local.Charm != "" {
			bundle.Applications[i].Charm.SHA256 = digests[local.Charm]
		}
		for name, path := range local.Resources {
			application.Resources[name] = declaration.ResourceChoice{SHA256: digests[path]}
		}
	}
	return nil
}
