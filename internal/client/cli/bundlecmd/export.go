package bundlecmd

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

type bundleView struct {
	DefaultBase  string                     `yaml:"default-base,omitempty"`
	Applications map[string]applicationView `yaml:"applications"`
	Machines     map[string]machineView     `yaml:"machines,omitempty"`
	Relations    [][]string                 `yaml:"relations,omitempty"`
}

type applicationView struct {
	Charm       string                  `yaml:"charm,omitempty"`
	SHA256      string                  `yaml:"sha256,omitempty"`
	Channel     string                  `yaml:"channel,omitempty"`
	Revision    *int32                  `yaml:"revision,omitempty"`
	Base        string                  `yaml:"base,omitempty"`
	Resources   map[string]any          `yaml:"resources,omitempty"`
	Units       int32                   `yaml:"num_units,omitempty"`
	To          []string                `yaml:"to,omitempty"`
	Expose      bool                    `yaml:"expose,omitempty"`
	Exposed     map[string]exposureView `yaml:"exposed-endpoints,omitempty"`
	Options     map[string]any          `yaml:"options,omitempty"`
	Annotations map[string]string       `yaml:"annotations,omitempty"`
	Constraints string                  `yaml:"constraints,omitempty"`
	Storage     map[string]int32        `yaml:"storage,omitempty"`
	Bindings    map[string]string       `yaml:"bindings,omitempty"`
	Trust       bool                    `yaml:"trust,omitempty"`
}

type exposureView struct {
	Spaces []string `yaml:"expose-to-spaces,omitempty"`
	CIDRs  []string `yaml:"expose-to-cidrs,omitempty"`
}

type machineView struct {
	Base        string `yaml:"base,omitempty"`
	Constraints string `yaml:"constraints,omitempty"`
}

func exportCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export-bundle",
		Short: "Write a model's applications as a bundle",
		Long: `Write a model's applications, their machines and their relations as a bundle
that "muster deploy" takes. Machines that have no units are left out.

A local charm or an uploaded resource is named by its SHA-256, so it deploys to
any model of this controller while the controller has the file. For a user who
may only read, the options that could be credentials are left out, and listed.`,
		Example: "  muster export-bundle\n  muster export-bundle --filename shop.yaml --include-charm-defaults",
		Args:    command.AtMost(0),
	}
	filename := cmd.Flags().String("filename", "", "write the bundle to this `file`, which only you may read")
	defaults := cmd.Flags().Bool("include-charm-defaults", false, "include the options that have their charm's default")
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		model, err := command.Call(ctx, conn.Bundles().ExportBundle, &musterv1.ExportBundleRequest{Model: conn.Model})
		if err != nil {
			return err
		}
		if len(model.GetApplications()) == 0 {
			return domain.NotFoundf("model %s has no applications, so there is nothing to export", conn.Model)
		}
		text, err := writeBundle(model, *defaults)
		if err != nil {
			return err
		}
		if hidden := hiddenIn(model); hidden != "" {
			env.Warnf("you may not see these values, so the bundle lacks them: %s", hidden)
		}
		if *filename == "" {
			_, err = env.Stdout.Write(text)
		} else if err = atomicfile.Write(*filename, text, 0o600); err == nil {
			env.Infof("exported model %s to %s", conn.Model, *filename)
		}
		return err
	})
	return cmd
}

func hiddenIn(model *musterv1.ExportBundleResponse) string {
	var hidden []string
	for _, exported := range model.GetApplications() {
		for _, name := range slices.Concat(exported.GetHiddenOptions(), exported.GetHiddenAnnotations()) {
			hidden = append(hidden, exported.GetApplication().GetName()+"."+name)
		}
	}
	return strings.Join(hidden, ", ")
}

// writeBundle puts the exposed endpoints in an overlay, since Juju takes them nowhere else.
func writeBundle(model *musterv1.ExportBundleResponse, defaults bool) ([]byte, error) {
	bundle := bundleView{Applications: map[string]applicationView{}, Machines: map[string]machineView{}}
	overlay := bundleView{Applications: map[string]applicationView{}}
	var bases []string
	for _, exported := range model.GetApplications() {
		bases = append(bases, exported.GetApplication().GetBase())
	}
	machines := lists.Filter(model.GetMachines(), (*musterv1.ExportedMachine).GetInUse)
	if bases = slices.Compact(append(bases, lists.Map(machines, (*musterv1.ExportedMachine).GetBase)...)); len(bases) == 1 {
		bundle.DefaultBase = bases[0]
	}
	own := func(base string) string { return strings.TrimPrefix(base, bundle.DefaultBase) }
	for _, exported := range model.GetApplications() {
		name, view := exported.GetApplication().GetName(), viewApplication(exported, defaults)
		if all, has := view.Exposed[""]; has && len(view.Exposed) == 1 && len(all.Spaces)+len(all.CIDRs) == 0 {
			view.Expose = true
		} else if len(view.Exposed) > 0 {
			overlay.Applications[name] = applicationView{Exposed: view.Exposed}
		}
		view.Base, view.Exposed = own(view.Base), nil
		bundle.Applications[name] = view
	}
	for _, machine := range machines {
		bundle.Machines[machine.GetId()] = machineView{Base: own(machine.GetBase()), Constraints: machine.GetConstraints()}
	}
	bundle.Relations = lists.Map(model.GetRelations(), (*musterv1.BundleRelation).GetEndpoints)

	var text bytes.Buffer
	if hidden := hiddenIn(model); hidden != "" {
		text.WriteString("# Incomplete: some options or annotations were hidden from the user who exported this.\n")
	}
	err := command.YAML(&text, bundle)
	if err == nil && len(overlay.Applications) > 0 {
		text.WriteString("--- # overlay.yaml\n")
		err = command.YAML(&text, overlay)
	}
	return text.Bytes(), err
}

func viewApplication(exported *musterv1.ExportedApplication, defaults bool) applicationView {
	a := exported.GetApplication()
	source := a.GetCharm()
	view := applicationView{
		Charm: source.GetName(), SHA256: source.GetSha256(), Channel: source.GetChannel(), Revision: source.Revision, Base: a.GetBase(),
		Units: a.GetUnits(), To: a.GetTo(), Constraints: a.GetConstraints(), Storage: a.GetStorage(), Bindings: a.GetBindings(),
		Annotations: a.GetAnnotations(), Trust: a.GetTrust(), Exposed: viewExposure(a), Resources: map[string]any{}, Options: map[string]any{},
	}
	if view.SHA256 != "" {
		view.Charm = exported.GetCharmUrl()
	}
	for name, resource := range a.GetResources() {
		if view.Resources[name] = resource.GetRevision(); resource.GetSha256() != "" {
			view.Resources[name] = applyfile.DigestPrefix + resource.GetSha256()
		}
	}
	values := map[string]string{}
	if defaults {
		maps.Copy(values, exported.GetOptionDefaults())
	}
	maps.Copy(values, a.GetOptions())
	for name, value := range values {
		if !slices.Contains(exported.GetHiddenOptions(), name) {
			view.Options[name] = charm.OptionType(exported.GetOptionTypes()[name]).Typed(value)
		}
	}
	return view
}

func viewExposure(a *musterv1.BundleApplication) map[string]exposureView {
	views := map[string]exposureView{}
	for endpoint, to := range a.GetExposed() {
		views[endpoint] = exposureView{Spaces: slices.Sorted(slices.Values(to.GetSpaces())), CIDRs: slices.Sorted(slices.Values(to.GetCidrs()))}
	}
	return views
}
