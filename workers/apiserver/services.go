package apiserver

import (
	"context"
	"net/http"
	"runtime"

	"connectrpc.com/connect"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/execrelay"
	"github.com/muster-ha/muster/internal/recovery/redirect"
)

// services are the parts of package api that are shared, or that have a plain path or
// work in the background. mount builds the other services from them.
type services struct {
	config Config

	contact   *admission.LeaderContact
	relay     *execrelay.Exchange
	directory *api.Directory
	writer    *api.Writer
	clouds    *api.CloudReader
	lister    *api.CloudLister
	selfCheck *api.SelfCheck
	streams   *api.AgentStreams

	backups       *api.BackupService
	binaries      *api.BinaryService
	plugins       *api.PluginService
	charms        *api.CharmService
	introspection *api.IntrospectionService
}

// newServices returns the services of a worker that lasts as long as ctx.
func newServices(ctx context.Context, c Config, relay *execrelay.Exchange) *services {
	state, binaries := c.Replica.Store(), c.Agent.Dir().Blobs()
	s := &services{config: c, contact: &admission.LeaderContact{}, relay: relay}
	s.directory = &api.Directory{Store: state, Replica: c.Replica}
	s.writer = &api.Writer{Store: state, Proposer: c.Replica, Fence: c.Fence, Clock: c.Clock}
	s.clouds = &api.CloudReader{Store: state, Replica: c.Replica, Blobs: binaries, Clock: c.Clock, Logger: c.Logger}
	s.lister = &api.CloudLister{Store: state, Clouds: s.clouds, Lifetime: ctx}
	s.selfCheck = &api.SelfCheck{
		Store: state, Peers: c.Replica.Peers(), Agent: c.Agent, Clouds: s.clouds, Strays: &api.StrayContainers{}, Clock: c.Clock, Logger: c.Logger,
	}
	s.streams = &api.AgentStreams{
		Store: state, Replica: c.Replica, Presence: c.Presence, Directory: s.directory, Relay: s.relay, Contact: s.contact,
		Pacer: admission.NewUpdatePacer(runtime.GOMAXPROCS(0)), UnitPacer: admission.NewUpdatePacer(runtime.GOMAXPROCS(0)),
		Fence: c.Fence, Clock: c.Clock, Logger: c.Logger,
	}
	s.backups = &api.BackupService{Store: state, Writer: s.writer, Blobs: binaries, Clock: c.Clock, Logger: c.Logger}
	s.binaries = &api.BinaryService{Store: state, Replica: c.Replica, Blobs: binaries, Downloads: admission.NewDownloadLimiter(), Clock: c.Clock}
	s.plugins = &api.PluginService{Store: state, Peers: c.Replica.Peers(), Writer: s.writer, Binaries: s.binaries, Blobs: binaries}
	s.charms = &api.CharmService{Store: state, Binaries: s.binaries, Blobs: binaries, Clock: c.Clock}
	s.introspection = &api.IntrospectionService{Store: state, Replica: c.Replica, Presence: c.Presence, Streams: s.streams, Agent: c.Agent, Logger: c.Logger}
	return s
}

// mount passes serve the handler of every service in agent/api/proto. A service that
// lacks one of its methods does not compile. routes says who may call them.
func (s *services) mount(serve func(prefix string, service http.Handler), options connect.HandlerOption) {
	c := s.config
	state, binaries := c.Replica.Store(), c.Agent.Dir().Blobs()
	observer := &api.Observer{Store: state, Replica: c.Replica, Presence: c.Presence, Agent: c.Agent}
	certificates := &api.CertificateService{Store: state, Replica: c.Replica, Joins: &admission.JoinLimiter{}, Clock: c.Clock}
	agent := &api.AgentService{CertificateService: certificates, AgentStreams: s.streams, Store: state, Replica: c.Replica}
	models := &api.ModelService{Store: state, Writer: s.writer, Clouds: s.clouds}
	applications := &api.ApplicationService{
		Store: state, Writer: s.writer, Clouds: s.clouds, Observer: observer, Charms: s.charms,
		Contact: s.contact, Clock: c.Clock, SharesHost: c.SharesHost,
	}
	declarations := &api.DeclarationService{Store: state, Writer: s.writer, Clouds: s.clouds, Presence: c.Presence}
	remote := &api.RemoteService{Store: state, Writer: s.writer, Relay: s.relay, Contact: s.contact}

	serve(v1.NewAdoptionServiceHandler(&api.AdoptionService{
		Store: state, Replica: c.Replica, Writer: s.writer, Clouds: s.clouds, Blobs: binaries, Contact: s.contact,
		Redirects: func() redirect.Party {
			return redirect.Party{CACert: c.Agent.CACert(), Certificate: c.Agent.Certificate}
		}, Clock: c.Clock,
	}, options))
	serve(v1.NewAgentServiceHandler(agent, options))
	serve(v1.NewApplicationServiceHandler(applications, options))
	serve(v1.NewAuthorityServiceHandler(&api.AuthorityService{Store: state, Proposer: c.Replica, Writer: s.writer, Presence: c.Presence, Clock: c.Clock}, options))
	serve(v1.NewBundleServiceHandler(&api.BundleService{Applications: applications, Declarations: declarations}, options))
	serve(v1.NewChangeServiceHandler(&api.ChangeService{Store: state, Leader: c.Presence, Fence: c.Fence, Contact: s.contact, Clock: c.Clock}, options))
	serve(v1.NewCloudServiceHandler(&api.CloudService{Store: state, Writer: s.writer, Clouds: s.clouds}, options))
	serve(v1.NewContainerServiceHandler(&api.ContainerService{Store: state, Replica: c.Replica, Blobs: binaries, Contact: s.contact}, options))
	serve(v1.NewControllerServiceHandler(&api.ControllerService{
		Store: state, Writer: s.writer, Clouds: s.clouds, Observer: observer, Fence: c.Fence,
	}, options))
	serve(v1.NewDamageServiceHandler(agent, options))
	serve(v1.NewDeclarationServiceHandler(declarations, options))
	serve(v1.NewDoctorServiceHandler(&api.DoctorService{
		Store: state, Replica: c.Replica, Presence: c.Presence, Fence: c.Fence,
		Observer: observer, Lister: s.lister, Clouds: s.clouds, Clock: c.Clock,
	}, options))
	serve(v1.NewErrandServiceHandler(remote, options))
	serve(v1.NewHistoryServiceHandler(&api.HistoryService{Store: state, Peers: c.Replica.Peers()}, options))
	serve(v1.NewHostServiceHandler(&api.HostService{Store: state, Writer: s.writer, Clouds: s.clouds}, options))
	serve(v1.NewLockServiceHandler(&api.LockService{Store: state, Writer: s.writer}, options))
	serve(v1.NewLogServiceHandler(&api.LogService{Store: state, Replica: c.Replica, Clock: c.Clock}, options))
	serve(v1.NewMachineServiceHandler(&api.MachineService{
		Store: state, Replica: c.Replica, Writer: s.writer, Clouds: s.clouds, Observer: observer,
		Fence: c.Fence, Contact: s.contact, Clock: c.Clock,
	}, options))
	serve(v1.NewMaintenanceServiceHandler(&api.MaintenanceService{Replica: c.Replica, Writer: s.writer}, options))
	serve(v1.NewModelManagerServiceHandler(models, options))
	serve(v1.NewModelServiceHandler(models, options))
	serve(v1.NewOperationServiceHandler(&api.OperationService{Store: state, Writer: s.writer, Observer: observer, Clouds: s.clouds}, options))
	serve(v1.NewPluginServiceHandler(s.plugins, options))
	serve(v1.NewQuarantineServiceHandler(&api.QuarantineService{Store: state, Writer: s.writer, Clouds: s.clouds}, options))
	serve(v1.NewRelationServiceHandler(&api.RelationService{Store: state, Writer: s.writer}, options))
	serve(v1.NewRemoteServiceHandler(remote, options))
	serve(v1.NewSecretServiceHandler(&api.SecretService{Store: state, Writer: s.writer}, options))
	serve(v1.NewSSHServiceHandler(&api.SSHService{Store: state, Replica: c.Replica, Writer: s.writer}, options))
	serve(v1.NewUnitServiceHandler(&api.UnitService{Store: state, Replica: c.Replica, Fence: c.Fence}, options))
	serve(v1.NewUpgradeServiceHandler(&api.UpgradeService{
		Store: state, Replica: c.Replica, Self: c.Replica.Member(), Writer: s.writer, Binaries: s.binaries, Blobs: binaries, Presence: c.Presence,
	}, options))
	serve(v1.NewUserCertificateServiceHandler(certificates, options))
	serve(v1.NewUserServiceHandler(&api.UserService{Store: state, Proposer: c.Replica, Writer: s.writer, Clock: c.Clock}, options))
}

// run does the services' background work, and answers other controllers, until the context ends.
func (s *services) run(ctx context.Context) error {
	defer s.selfCheck.ServePeers()()
	defer s.streams.ServePeers()()
	defer s.relay.Serve()()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return errors.Annotate(s.directory.Run(ctx), "following the controllers' addresses") })
	group.Go(func() error { return errors.Annotate(s.selfCheck.WatchClock(ctx), "comparing the controllers' clocks") })
	s.contact.Run(ctx, s.config.Clock, s.config.Replica.Leader, s.config.Presence.Attached)
	return group.Wait()
}
