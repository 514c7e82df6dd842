package maassim

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/minihost"
	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

// SSHPort is where nodes serve SSH under the default Booter.
const SSHPort = minihost.SSHPort

// Config describes a simulator. Only Inventory and Dir are required.
type Config struct {
	Inventory Inventory
	// Dir receives credentials.yaml, clouds.yaml and the nodes' folders.
	Dir string
	// Booter plays the hardware. By default nodes are local processes.
	Booter Booter
	// Wrap, if set, is given the Booter and returns the one to use.
	Wrap func(Booter) Booter
	// Listen is the API's address. The default is a free loopback port.
	Listen string
	// HTTPS serves the API under a new private CA, which clouds.yaml then holds.
	HTTPS bool
	// Version is the MAAS release to play, by default "3.3.11". The package's
	// comment says what it changes.
	Version string
	// Images are what can be deployed, like "ubuntu/jammy" or "custom/gold".
	// The first is the site's default. By default: jammy, focal and noble.
	Images []string
	// Admin makes DefaultUser an administrator, who may compose and delete
	// machines, and see and release other users'.
	Admin bool
	// NodeCost is how long a worker spends on each node in a reply. The default,
	// nothing, keeps tests quick. A benchmark wants [RealNodeCost].
	NodeCost time.Duration
	// Workers is how many requests are worked on at once, [DefaultWorkers] unless
	// given. The rest queue, and are worked on even if their client has gone.
	Workers int
	// Clock times deployments, erases, delays, costs and signatures.
	Clock clock.Clock
}

// Sim is a running simulator. Its methods are safe for concurrent use.
type Sim struct {
	// Faults disturbs the API.
	Faults *Faults
	// Operator changes nodes by hand.
	Operator *Operator

	dir, url, caCert string
	region           *region.Region
	api              *server

	stop    context.CancelFunc
	stopped chan struct{}
	err     error
}

// Start serves MAAS's API until ctx ends or Close is called. When it returns,
// the API answers and the client files are written.
func Start(ctx context.Context, config Config) (_ *Sim, err error) {
	if config.Dir == "" {
		return nil, errors.New("the simulator needs a folder")
	}
	if config.NodeCost < 0 || config.Workers < 0 {
		return nil, errors.New("the node cost and the number of workers cannot be negative")
	}
	version, err := region.ParseVersion(cmp.Or(config.Version, "3.3.11"))
	if err != nil {
		return nil, err
	}
	if err := config.Inventory.Validate(); err != nil {
		return nil, fmt.Errorf("inventory: %w", err)
	}
	if config.Clock == nil {
		config.Clock = clock.WallClock
	}
	if len(config.Images) == 0 {
		config.Images = []string{"ubuntu/jammy", "ubuntu/focal", "ubuntu/noble"}
	}
	s := &Sim{stopped: make(chan struct{})}
	if s.dir, err = filepath.Abs(config.Dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}

	var cleanUps []func() error
	cleanUp := func() (err error) {
		for _, step := range slices.Backward(cleanUps) {
			err = errors.Join(err, step())
		}
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, cleanUp())
		}
	}()

	var sshPort int
	if config.Booter == nil {
		booter, err := minihost.NewBooter(s.dir, config.Inventory.Spaces)
		if err != nil {
			return nil, err
		}
		cleanUps = append(cleanUps, booter.Close)
		config.Booter, sshPort = booter, SSHPort
	}
	if config.Wrap != nil {
		config.Booter = config.Wrap(config.Booter)
	}
	regionConfig := region.Config{
		Inventory: config.Inventory, Booter: config.Booter, Clock: config.Clock, Version: version, Images: config.Images,
		Users: []region.User{{Name: string(DefaultUser), Admin: config.Admin}, {Name: string(OtherUser)}, {Name: string(AdminUser), Admin: true}},
	}
	if s.region, err = region.Open(regionConfig); err != nil {
		return nil, err
	}
	cleanUps = append(cleanUps, s.region.Close)

	listener, err := s.listen(ctx, config)
	if err != nil {
		return nil, err
	}
	s.api = newServer(s.region, regionConfig, cmp.Or(config.Workers, DefaultWorkers))
	s.Faults, s.Operator = &s.api.faults, s.region.Operator
	s.SetNodeCost(config.NodeCost)
	cleanUps = append(cleanUps, s.serve(listener))

	if err := s.writeClientFiles(sshPort); err != nil {
		return nil, err
	}
	ctx, s.stop = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		s.err = cleanUp()
		close(s.stopped)
	})
	return s, nil
}

func (s *Sim) listen(ctx context.Context, config Config) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(config.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	if !config.HTTPS {
		s.url = "http://" + listener.Addr().String() + "/MAAS"
		return listener, nil
	}
	s.url = "https://" + listener.Addr().String() + "/MAAS"
	var certificate tls.Certificate
	if certificate, s.caCert, err = newCertificate(listener.Addr()); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	// HTTP/2 is not offered: a fault must be able to drop one request's connection.
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}), nil
}

func (s *Sim) serve(listener net.Listener) (stop func() error) {
	httpServer := &http.Server{
		Handler: s.api, ReadHeaderTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	served := make(chan error, 1)
	go func() { served <- httpServer.Serve(listener) }()
	return func() error {
		err := httpServer.Close()
		s.api.close()
		if serveErr := <-served; !errors.Is(serveErr, http.ErrServerClosed) {
			return serveErr
		}
		return err
	}
}

// Close stops the API and every node, and returns once nothing is running.
// The folders of deployed nodes stay.
func (s *Sim) Close() error {
	s.stop()
	<-s.stopped
	return s.err
}

// URL is the cloud's endpoint, which ends in "/MAAS".
func (s *Sim) URL() string { return s.url }

// CACert is the private CA's certificate in PEM, or empty without HTTPS.
func (s *Sim) CACert() string { return s.caCert }

// NodeDir is a node's /var/lib/muster under the default Booter.
func (s *Sim) NodeDir(hostname string) string { return minihost.DataDir(s.dir, hostname) }

// NodeRoot holds a node's /etc, /home and /var/log under the default Booter.
func (s *Sim) NodeRoot(hostname string) string { return minihost.RootDir(s.dir, hostname) }
