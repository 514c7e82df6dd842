package bundlecmd

import (
	"crypto/sha256"
	"encoding/hex"
	"os"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/binaries/charmfile"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

func diffCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff-bundle <bundle>",
		Short: "Compare a bundle with a model",
		Long: `Show, as YAML, how a model's applications, machines and relations differ from a
bundle's. "{}" means that they do not. A charm's channel, revision and base are
compared only if the bundle gives them, and Charmhub is not asked.

To see what deploying the bundle would do, use "muster deploy --dry-run".`,
		Example: "  muster diff-bundle ./bundle.yaml\n  muster diff-bundle ./bundle.yaml --overlay site.yaml --map-machines 0=4 --annotations",
		Args:    command.One("bundle"),
	}
	target, flags := command.ModelFlags(env, cmd), cmd.Flags()
	overlays := flags.StringArray("overlay", nil, "a `file` whose values override the bundle's (repeatable)")
	mappings := flags.StringSlice("map-machines", nil, "the model's machines that the bundle's stand for, as `name=id`")
	annotations := flags.Bool("annotations", false, "compare the applications' annotations too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		mapped := &musterv1.ApplyRequest{}
		if err := ParseMappings(*mappings, mapped); err != nil {
			return err
		}
		path, discard, err := applyfile.Unpack(args[0])
		defer discard()
		if err != nil {
			return errors.Annotate(err, "a bundle is a file, a folder or an archive on this machine")
		}
		file, err := applyfile.ReadBundle(path, *overlays...)
		if err != nil {
			return err
		}
		if err := fillDigests(file.Bundle); err != nil {
			return err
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
		if err := SelectMappings(cmd.Context(), conn, mapped); err != nil {
			return err
		}
		model, err := command.Call(cmd.Context(), conn.Bundles().ExportBundle, &musterv1.ExportBundleRequest{Model: conn.Model})
		if err != nil {
			return err
		}
		if hidden := hiddenIn(model); hidden != "" {
			env.Warnf("you may not see these values, so they are not compared: %s", hidden)
		}
		return command.YAML(env.Stdout, comparison{file: file, model: model, mapped: mapped, annotations: *annotations}.run())
	}
	return cmd
}

// fillDigests gives a bundle's local charms their digests, without uploading them.
func fillDigests(bundle *applyfile.Bundle) (err error) {
	for i, application := range bundle.Applications {
		if path := bundle.Local[application.Name].Charm; path != "" {
			if bundle.Applications[i].Charm.SHA256, err = digestOf(path); err != nil {
				return errors.Annotatef(err, "application %s", application.Name)
			}
		}
	}
	return nil
}

// digestOf returns the digest that a charm's file or folder has once it is uploaded.
func digestOf(path string) (domain.Digest, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		digest, _, err := blobs.Sum(path)
		return digest, err
	}
	sum := sha256.New()
	err := charmfile.Pack(path, sum)
	return domain.Digest(hex.EncodeToString(sum.Sum(nil))), err
}
