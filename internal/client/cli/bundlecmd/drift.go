package bundlecmd

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// Unmet describes the applications and relations of a file that a model lacks, or has
// otherwise. It uploads nothing, and needs only read access.
func Unmet(ctx context.Context, env *command.Env, conn *command.Conn, file applyfile.File) (unmet []string, _ error) {
	if err := fillDigests(file.Bundle); err != nil {
		return nil, err
	}
	model, err := command.Call(ctx, conn.Bundles().ExportBundle, &musterv1.ExportBundleRequest{Model: conn.Model})
	if err != nil {
		return nil, err
	}
	if hidden := hiddenIn(model); hidden != "" {
		env.Warnf("you may not see these values, so they are not compared: %s", hidden)
	}
	found := comparison{file: file, model: model, annotations: true}.run()
	for _, wanted := range file.Bundle.Applications {
		d := found.Applications[string(wanted.Name)]
		// apply leaves alone whatever the file does not mention.
		maps.DeleteFunc(d.Options, func(key string, _ sides[any]) bool {
			_, given := wanted.Options[key]
			return !given && !slices.Contains(wanted.Reset, key)
		})
		maps.DeleteFunc(d.Annotations, func(key string, _ sides[string]) bool { _, given := wanted.Annotations[key]; return !given })
		maps.DeleteFunc(d.Exposed, func(key string, _ sides[*exposureView]) bool { _, given := wanted.Exposed[key]; return !given })
		maps.DeleteFunc(d.Bindings, func(key string, _ sides[string]) bool { _, given := wanted.Bindings[key]; return !given })
		differs := len(d.Options)+len(d.Annotations)+len(d.Exposed)+len(d.Bindings) > 0 ||
			d.Constraints != nil && !wanted.Constraints.IsZero() || d.Trust != nil && wanted.Trust ||
			!reflect.ValueOf(applicationDifference{Charm: d.Charm, Base: d.Base, Channel: d.Channel, Revision: d.Revision, Units: d.Units}).IsZero()
		if d.Missing == fromModel {
			unmet = append(unmet, "the model lacks application "+string(wanted.Name))
		} else if differs {
			unmet = append(unmet, "application "+string(wanted.Name)+` differs from the file; "muster diff-bundle" shows how`)
		}
	}
	for _, ends := range found.Relations.BundleAdditions {
		unmet = append(unmet, "the model lacks the relation of "+strings.Join(ends, " and "))
	}
	return unmet, nil
}
