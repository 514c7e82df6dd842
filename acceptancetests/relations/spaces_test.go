package relations

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

func TestAddressesComeFromEachEndpointsSpace(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	dir := s.StartMAAS(t, "testdata/two-spaces.yaml")
	s.MustRun(t, "add-cloud", "maas", "-f", filepath.Join(dir, "clouds.yaml"))
	s.MustRun(t, "add-credential", "maas", "-f", filepath.Join(dir, "credentials.yaml"))
	m := model{Recorder: testcharm.NewRecorder(t, s.Home), cluster: s.Bootstrap(t, "maas", "spaces"), name: "controller"}
	m.deploy(t, "db", providesSQL, "", "--bind", "front server=back")
	m.deploy(t, "web", requiresSQL, "", "--bind", "front", "--to", "1")
	m.MustRun(t, "integrate", "web", "db", "--wait")

	wantAddresses := func(reader, endpoint, of, prefix string) {
		t.Helper()
		address := m.inUnit(t, of, "network-get "+map[string]string{"db/0": "server", "web/0": "db"}[of]+" --ingress-address")
		equal(t, address+" is in "+prefix, strings.HasPrefix(address, prefix), true)
		read := "for key in private-address ingress-address egress-subnets; do relation-get -r $(relation-ids " + endpoint + ") $key " + of + "; done"
		equal(t, "the addresses of "+of, m.inUnit(t, reader, read), address+"\n"+address+"\n"+address+"/32")
	}
	const front, back = "127.96.1.", "127.96.2."
	wantAddresses("web/0", "db", "db/0", back)
	wantAddresses("db/0", "server", "web/0", front)

	web := m.during(t, "web/0", "db")
	m.MustRun(t, "bind", "db", "server=front")
	m.settle(t, "db/0", "web/0")
	wantAddresses("web/0", "db", "db/0", front)
	web(t, "changed:db/0")
}
