package maasprovider

import (
	"net"
	"testing"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/plugintest"
)

func TestConformance(t *testing.T) {
	for name, c := range map[string]struct {
		config maassim.Config
		zone   string
	}{
		"3.3 with an admin key and own CA":   {maassim.Config{Admin: true, HTTPS: true, Version: "3.3.11"}, "zone1"},
		"3.7 with an admin key and own CA":   {maassim.Config{Admin: true, HTTPS: true, Version: "3.7.3"}, "zone1"},
		"3.3 with a composed VM as any user": {maassim.Config{Version: "3.3.11"}, "zone2"},
		"3.7 with a composed VM as any user": {maassim.Config{Version: "3.7.3"}, "zone2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := simulate(t, c.config)
			listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
			must(t, err)
			defer func() { must(t, listener.Close()) }()
			refused, silent := s.cloud, s.cloud
			refused.Credential = credential("wrongConsumer:wrongToken:wrongSecret")
			silent.Endpoint = "http://" + listener.Addr().String() + "/MAAS"

			plugintest.Run(t, plugintest.Config{
				Binary: binary(t), Cloud: s.cloud, Spec: inZone(c.zone), Refused: &refused, Silent: &silent, Spare: c.zone == "zone2",
				EmptyListings: func() func() { return s.Faults.EmptyListings().Remove },
			})

			equal(t, "nodes held", len(s.Owned()), 0)
			equal(t, "composed anything", len(s.Composed()) > 0, c.zone == "zone2")
		})
	}
}

type hourAhead struct{ clock.Clock }

func (c hourAhead) Now() time.Time { return c.Clock.Now().Add(time.Hour) }

func TestConfigureSaysWhatIsWrong(t *testing.T) {
	provider := launch(t)
	configure := func(cloud plugins.Cloud) error {
		_, err := provider.Configure(t.Context(), cloud)
		return err
	}
	fails(t, configure(simulate(t, maassim.Config{Version: "3.2.11"}).cloud), plugins.Invalid, "3.3 or later")
	fails(t, configure(simulate(t, maassim.Config{Clock: hourAhead{clock.WallClock}}).cloud), plugins.Unauthorised, "clock")

	cloud := simulate(t, maassim.Config{HTTPS: true}).cloud
	must(t, configure(cloud))
	cloud.CACertificates = nil
	fails(t, configure(cloud), plugins.Invalid, "ca-certificates")
	cloud.SkipTLSVerify = true
	must(t, configure(cloud))
	cloud.Credential = credential("wrongConsumer:wrongToken:wrongSecret")
	fails(t, configure(cloud), plugins.Unauthorised, "API key was refused")
	cloud.Endpoint += "/r"
	fails(t, configure(cloud), plugins.Invalid, "not a MAAS API")
}
