package clustercmd

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/muster-ha/muster/internal/client/bootstrap"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/sshflags"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/cloudtraits"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
)

// chooseCloud fills in the request's cloud, and the controller's default name.
// A host to bootstrap on is returned, not yet contacted.
func (f *bootstrapFlags) chooseCloud(ctx context.Context, c catalogue, arg string, request *bootstrap.Request) (*manualcloud.Target, error) {
	clouds, err := c.clouds()
	if err != nil {
		return nil, err
	}
	name, login, _ := strings.Cut(arg, "/")
	cloud, defined := clouds[name]
	if !defined {
		// As in Juju, the name of a type also names a cloud: "lxd" is the built-in
		// "localhost", and "manual/user@host" needs no definition.
		cloud.Type = name
		if builtIn, found := c.builtInOfType(name); found {
			arg = builtIn + strings.TrimPrefix(arg, name)
			name, cloud = builtIn, clouds[builtIn]
		}
	}
	if !cloudtraits.OfType(cloud.Type).EnrolledHosts {
		if request.Cloud, err = c.resolve(ctx, arg, f.credential); err != nil {
			return nil, err
		}
		request.Name = request.Cloud.Spec.Name + "-" + request.Cloud.Spec.Region
		return nil, f.ssh.Unused()
	}
	if login == "" {
		login = cloud.Endpoint
	}
	switch {
	case login == "":
		return nil, command.Usagef("no host given; usage: muster bootstrap %s/user@host", name)
	case f.credential != "" || f.base+f.series != "" || request.Placement.Kind != placement.None:
		return nil, command.Usagef("--credential, --bootstrap-base and --to do not apply to a host that is already running")
	}
	request.Name = name
	request.Cloud = teardown.Cloud{Type: manualcloud.Type, Spec: manualcloud.New(domain.CloudName(name), "")}
	request.Cloud.Spec.Config = maps.Clone(cloud.Config)
	target, err := sshflags.Target(login)
	return &target, err
}

// withoutUnreachableHosts returns the records without the manual hosts that cannot be
// read now, and a line on each of those.
func withoutUnreachableHosts(ctx context.Context, releaser teardown.Releaser) (teardown.Resources, []string, error) {
	survey, err := releaser.Survey(ctx)
	if err != nil {
		return teardown.Resources{}, nil, err
	}
	resources := releaser.Resources
	var lines []string
	for _, instance := range survey.Unreadable {
		var wasHost bool
		if resources, wasHost = resources.WithoutHost(instance.ID); wasHost {
			lines = append(lines, fmt.Sprintf("%s is left as it is, with any agent on it: %s", instance.Name, instance.Message))
		}
	}
	return resources, lines, nil
}
