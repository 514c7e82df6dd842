package command

import (
	"cmp"
	"context"
	"crypto/tls"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/core/domain"
)

// CallTimeout bounds one call. It allows for a failover and a slow cloud.
const CallTimeout = 2 * time.Minute

// Conn is a client of one controller, which saves the addresses that it learns.
type Conn struct {
	*api.Client
	// Record is the controller as it was stored when the client was made.
	Record clientstore.Controller
	// Model is the name of the model to act on.
	Model string

	env       *Env
	authority *authority
}

// Connect returns a client for a controller and its current model. The caller closes it.
func (e *Env) Connect(record clientstore.Controller) (*Conn, error) {
	if len(record.Addresses) == 0 {
		return nil, errors.Errorf(`controller %q has not finished bootstrapping; if that was interrupted, run "muster kill-controller %s"`, record.Name, record.Name)
	}
	certificate, err := tls.X509KeyPair([]byte(record.Cert), []byte(record.Key))
	if err != nil {
		return nil, errors.Annotatef(err, "the certificate for controller %q is unusable", record.Name)
	}
	conn := &Conn{Record: record, Model: cmp.Or(record.CurrentModel, domain.ControllerModelName), env: e, authority: &authority{seen: record.Authority}}
	conn.authority.current.Store(&credentials{caCert: record.CACert, cert: record.Cert, pair: certificate})
	conn.Client, err = api.New(api.Config{
		Addresses:     record.Addresses,
		CurrentCACert: conn.reload,
		OnAuthority:   conn.followAuthority,
		Certificate:   conn.certificate,
		OnAddresses: func(addresses []string) {
			conn.Remember(func(c *clientstore.Controller) { c.Addresses = addresses })
		},
		Generation: record.Generation,
		OnGeneration: func(generation uint64) {
			conn.Remember(func(c *clientstore.Controller) { c.Generation = generation })
		},
		Logger: e.Logger(),
	})
	if err != nil {
		return nil, errors.Annotatef(err, "controller %q", record.Name)
	}
	e.Verbosef("using controller %s at %s", record.Name, domain.JoinIDs(record.Addresses))
	return conn, nil
}

// Remember saves something learned from the controller. The command can do
// without it, so a failure is only a warning.
func (c *Conn) Remember(change func(*clientstore.Controller)) {
	err := c.env.Store.Update(c.Record.Name, func(stored *clientstore.Controller) {
		// The name may have passed to another cluster since this client was made.
		if stored.UUID == c.Record.UUID {
			change(stored)
		}
	})
	if err != nil && !errors.Is(err, errors.NotFound) {
		c.env.Warnf("cannot update the record of controller %q: %v", c.Record.Name, err)
	}
}

// ReadStatus returns a model with the named machines and their containers, or with
// all of its machines if none is named. It needs quorum.
func (c *Conn) ReadStatus(ctx context.Context, model string, ids ...string) (*musterv1.StatusResponse, error) {
	return Call(ctx, c.Machines().Status, &musterv1.StatusRequest{Model: model, Machines: ids})
}

// ReadApplications returns those of the named applications that exist, with their units. It needs quorum.
func (c *Conn) ReadApplications(ctx context.Context, names ...string) ([]*musterv1.Application, error) {
	response, err := Call(ctx, c.Applications().GetApplications, &musterv1.GetApplicationsRequest{Model: c.Model, Applications: names})
	return response.GetApplications(), err
}

// ReadController returns the cluster's controller machines, raft members and models. It needs quorum.
func (c *Conn) ReadController(ctx context.Context) (*musterv1.GetControllerResponse, error) {
	cluster, err := Call(ctx, c.Controller().GetController, &musterv1.GetControllerRequest{})
	if cluster.GetAccess() == string(domain.NoAccess) && len(cluster.GetMachines()) == 0 {
		// The answer leaves the controllers out, and would pass for that of a cluster with none.
		return nil, apierror.New(errors.Forbidden, "user %q has no access to model %q, which has the controllers", c.Record.User, domain.ControllerModelName)
	}
	return cluster, err
}

// Call makes one call within CallTimeout:
//
//	spaces, err := command.Call(ctx, conn.Cloud().ListSpaces, &musterv1.ListSpacesRequest{Model: conn.Model})
func Call[Request, Response any](
	ctx context.Context,
	method func(context.Context, *Request) (*Response, error),
	request *Request,
) (*Response, error) {
	return CallWithin(ctx, CallTimeout, method, request)
}

// CallWithin is Call for a method that may take longer, as one that lists a large cloud does.
func CallWithin[Request, Response any](
	ctx context.Context,
	timeout time.Duration,
	method func(context.Context, *Request) (*Response, error),
	request *Request,
) (*Response, error) {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := method(bounded, request)
	switch {
	case err == nil:
		return response, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case bounded.Err() != nil:
		return nil, apierror.New(errors.Timeout, "the controller did not answer within %s", timeout)
	default:
		return nil, err
	}
}

// CallOrStale is Call for a read that one replica can answer alone. If there is no
// quorum, it sets allowStale, which points into the request, and asks again.
func CallOrStale[Request, Response any](
	ctx context.Context, method func(context.Context, *Request) (*Response, error), request *Request, allowStale *bool,
) (*Response, error) {
	response, err := Call(ctx, method, request)
	if api.IsNoQuorum(err) && !*allowStale {
		*allowStale = true
		return Call(ctx, method, request)
	}
	return response, err
}

// Pause waits a fixed time before a call is repeated. It is false if the context ends.
func Pause(ctx context.Context, length time.Duration) bool {
	return loop.Pause(ctx, clock.WallClock, length, nil) == nil
}
