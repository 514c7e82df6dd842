package applicationcmd

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/binaries/charmfile"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/domain"
)

// resourceSource is a file to upload or, if there is no path, a revision on Charmhub.
type resourceSource struct {
	path     string
	revision int32
}

// resourceSources are a command line's resources, by name.
type resourceSources map[string]resourceSource

// parseResources reads name=path and name=revision.
func parseResources(args []string) (resourceSources, error) {
	sources := resourceSources{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		_, repeated := sources[name]
		switch revision, err := strconv.ParseUint(value, 10, 31); {
		case name == "" || value == "":
			return nil, command.Usagef("bad resource %q: write name=path or name=revision", arg)
		case repeated:
			return nil, command.Usagef("resource %q is given twice", name)
		case err == nil:
			sources[name] = resourceSource{revision: int32(revision)}
			continue
		}
		if err := checkResourceFile(name, value); err != nil {
			return nil, err
		}
		sources[name] = resourceSource{path: value}
	}
	return sources, nil
}

func checkResourceFile(name, path string) error {
	switch info, err := os.Stat(path); {
	case err != nil:
		return errors.Annotatef(err, "resource %q", name)
	case !info.Mode().IsRegular():
		return errors.Errorf("resource %q: %s is not a regular file", name, path)
	case info.Size() > charmfile.MaxResourceSize:
		return errors.Errorf("resource %q: %s is larger than the %s that a resource may be", name, path, sizeText(charmfile.MaxResourceSize))
	}
	return nil
}

// checkAgainst finds a mistyped name before a large file is uploaded, if the charm is at hand.
func (r resourceSources) checkAgainst(prepared *preparedCharm) error {
	if prepared.path == "" {
		return nil
	}
	return r.checkNames(prepared.definition.Name, slices.Sorted(maps.Keys(prepared.definition.Resources)))
}

func (r resourceSources) checkNames(charmName string, declared []string) error {
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if !slices.Contains(declared, name) {
			return errors.Errorf("charm %q has no resource %q%s", charmName, name, suggest.Hint(name, declared))
		}
	}
	return nil
}

// send uploads the files, and returns how a request names the resources.
func (r resourceSources) send(ctx context.Context, env *command.Env, conn *command.Conn) (map[string]*musterv1.ResourceSource, error) {
	sent := map[string]*musterv1.ResourceSource{}
	for _, name := range slices.Sorted(maps.Keys(r)) {
		source := r[name]
		if source.path == "" {
			sent[name] = &musterv1.ResourceSource{Source: &musterv1.ResourceSource_Revision{Revision: source.revision}}
			continue
		}
		digest, err := upload(ctx, env, conn, source.path, source.path)
		if err != nil {
			return nil, err
		}
		sent[name] = &musterv1.ResourceSource{Source: &musterv1.ResourceSource_Sha256{Sha256: digest}}
	}
	return sent, nil
}

func sizeText(bytes int64) string {
	switch {
	case bytes < 1<<10:
		return fmt.Sprintf("%d B", bytes)
	case bytes < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	case bytes < 1<<30:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	default:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	}
}

func attachResourceCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attach-resource <application> <name=path | name=revision>...",
		Short: "Replace an application's resources",
		Long: `Replace resources with files, or with revisions from Charmhub. The charm stays as
it is, and every unit runs upgrade-charm. To go through the units in turn, use
"muster refresh --resource --batch".`,
		Example: "  muster attach-resource web site=./site.tgz --wait\n  muster attach-resource db exporter=12",
		Args:    applicationFirst,
	}
	waiting := wait.Flags(env, cmd, untilSettled)
	var sources resourceSources
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := command.Needs("resource")(cmd, args[1:]); err != nil {
			return err
		}
		if sources, err = parseResources(args[1:]); err != nil {
			return err
		}
		return waiting.Validate(false)
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		application, err := readApplication(ctx, conn, args[0])
		if err != nil {
			return err
		}
		before, err := waiting.ReadBefore(ctx, conn)
		if err != nil {
			return err
		}
		if err := attachResources(ctx, env, conn, application, sources); err != nil {
			return err
		}
		return waiting.Follow(ctx, conn, wait.Applied(conn.Model, wait.Change{Application: args[0], Refresh: true, Before: before}))
	})
	return cmd
}

func attachResources(ctx context.Context, env *command.Env, conn *command.Conn, application *musterv1.Application, sources resourceSources) (err error) {
	name := application.GetName()
	if application.GetRefresh() != nil {
		return errors.Errorf(`%s is part of the way through a refresh in batches, and this would refresh all the rest at once; use "muster refresh %s --resource NAME=PATH --batch %d"`,
			name, name, application.GetRefresh().GetBatch())
	}
	present := application.GetCharm()
	if err := sources.checkNames(present.GetName(), lists.Map(present.GetResources(), (*musterv1.CharmResource).GetName)); err != nil {
		return err
	}
	request := &musterv1.RefreshRequest{Model: conn.Model, Application: name}
	if request.Resources, err = sources.send(ctx, env, conn); err != nil {
		return err
	}
	response, err := command.CallWithin(ctx, callTimeout(!isLocal(application)), conn.Applications().Refresh, request)
	if err != nil {
		return err
	}
	warnOf(env, response.GetWarnings())
	if response.GetAlready() {
		env.Infof("nothing changed: %s has these resources already", name)
	} else {
		env.Infof("attached %s to %s", strings.Join(slices.Sorted(maps.Keys(sources)), ", "), name)
	}
	return nil
}

// resourcesView has Juju's keys, but sha256 in place of its fingerprint, which is a SHA-384.
type resourcesView struct {
	Resources []resourceView `json:"resources,omitempty" yaml:"resources,omitempty"`
}

type resourceView struct {
	ID          string `json:"resourceid" yaml:"resourceid"`
	Application string `json:"applicationId" yaml:"applicationId"`
	Name        string `json:"name" yaml:"name"`
	Type        string `json:"type" yaml:"type"`
	Path        string `json:"path" yaml:"path"`
	Revision    string `json:"revision" yaml:"revision"`
	SHA256      string `json:"sha256,omitempty" yaml:"sha256,omitempty"`
	Size        int64  `json:"size" yaml:"size"`
	// Origin is store or upload.
	Origin string `json:"origin" yaml:"origin"`
}

func resourcesCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resources <application | unit>",
		Aliases: []string{"list-resources"},
		Short:   "List an application's resources",
		Example: "  muster resources web\n  muster resources web --format json",
		Args: cobra.MatchAll(command.One("application"), func(cmd *cobra.Command, args []string) error {
			if strings.Contains(args[0], "/") {
				return command.UnitNames(cmd, args)
			}
			return command.ApplicationNames(cmd, args)
		}),
	}
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[resourcesView]{"tabular": writeResources})
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		name := string(domain.UnitName(args[0]).Application())
		applications, err := viewApplications(ctx, env, conn, name)
		if err != nil {
			return err
		}
		if args[0] != name {
			unit, err := findUnit(applications[name], args[0])
			if err != nil {
				return err
			}
			if unit.GetUpgradingFrom() != "" {
				env.Warnf("%s still runs %s; these are the resources that it will get", unit.GetName(), unit.GetUpgradingFrom())
			}
		}
		view := viewResources(applications[name])
		if len(view.Resources) == 0 {
			env.Infof("the charm of %s has no resources", name)
		}
		return output.Write(view)
	})
	return cmd
}

func viewResources(application *musterv1.Application) resourcesView {
	return resourcesView{Resources: lists.Map(application.GetCharm().GetResources(), func(resource *musterv1.CharmResource) resourceView {
		view := resourceView{
			ID: application.GetName() + "/" + resource.GetName(), Application: application.GetName(), Name: resource.GetName(), Type: "file",
			Path: resource.GetFilename(), Revision: "-", SHA256: resource.GetSha256(), Size: resource.GetSize(), Origin: "upload",
		}
		if resource.Revision != nil {
			view.Origin, view.Revision = "store", fmt.Sprint(resource.GetRevision())
		}
		return view
	})}
}

func writeResources(w io.Writer, view resourcesView) error {
	if len(view.Resources) == 0 {
		return nil
	}
	var table command.Table
	table.Row("Resource", "Supplied by", "Revision", "Size")
	for _, resource := range view.Resources {
		if resource.SHA256 == "" {
			table.Row(resource.Name, "not supplied", "-", "-")
		} else {
			table.Row(resource.Name, resource.Origin, resource.Revision, sizeText(resource.Size))
		}
	}
	return table.Write(w)
}
