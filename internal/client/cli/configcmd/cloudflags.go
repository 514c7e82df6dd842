package configcmd

import (
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/clientstore"
)

// placeFlags gives model-defaults Juju's --cloud and --region. It returns what refuses
// any but a controller's own, which all of its models are in.
func placeFlags(cmd *cobra.Command) func(clientstore.Controller) error {
	cloud := cmd.Flags().String("cloud", "", "accepted if it `name`s the controller's cloud")
	place := cmd.Flags().String("region", "", "accepted if it names the controller's `[cloud/]region`")
	return func(controller clientstore.Controller) error {
		regionsCloud, region, qualified := strings.Cut(*place, "/")
		if !qualified {
			regionsCloud, region = "", *place
		}
		for _, named := range []string{*cloud, regionsCloud} {
			if named != "" && named != controller.Cloud {
				return errors.Errorf("controller %q has no cloud %q: its models are all in %q", controller.Name, named, controller.Cloud)
			}
		}
		if region != "" && !strings.EqualFold(region, controller.Region) {
			return errors.Errorf("controller %q has no region %q: its models are all in %q", controller.Name, region, controller.Region)
		}
		return nil
	}
}
