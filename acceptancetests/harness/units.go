package harness

import (
	"maps"
	"strings"
	"testing"
)

// Application is one application of a [Status].
type Application struct {
	Charm    string `json:"charm"`
	Revision int    `json:"charm-rev"`
	// Life is empty while the application is alive.
	Life   string `json:"life"`
	Status State  `json:"application-status"`
	// Version is what the charm gave to application-version-set.
	Version string `json:"version"`
	// Bindings holds each endpoint's space. The key "" holds the default.
	Bindings map[string]string `json:"endpoint-bindings"`
	Units    map[string]Unit   `json:"units"`
	// Refresh is nil unless the units are taking a new charm in turn.
	Refresh *Refresh `json:"refresh"`
}

// Refresh is how far "muster refresh --batch" has got.
type Refresh struct {
	// Turn names the units that are refreshing now, and Left all that do not have the new charm yet.
	Turn []string `json:"turn"`
	Left []string `json:"left"`
	// Stopped is the reason why no more units get a turn.
	Stopped string `json:"stopped"`
}

// Unit is one unit of an [Application].
type Unit struct {
	Workload  State    `json:"workload-status"`
	Agent     State    `json:"juju-status"`
	Leader    bool     `json:"leader"`
	Machine   string   `json:"machine"`
	Address   string   `json:"public-address"`
	OpenPorts []string `json:"open-ports"`
	// Running has no Hook until one has run for long enough to be reported.
	Running RunningHook `json:"running"`
	// Waiting says what keeps the unit from its next hook.
	Waiting string `json:"waiting"`
}

// RunningHook is the hook that a [Unit] is in.
type RunningHook struct {
	Hook  string `json:"hook"`
	Since string `json:"since"`
}

// Units returns the units of every application, by name.
func (s Status) Units() map[string]Unit {
	units := map[string]Unit{}
	for _, application := range s.Applications {
		maps.Copy(units, application.Units)
	}
	return units
}

// Unit returns the unit with a name such as "web/0", or the zero Unit.
func (s Status) Unit(name string) Unit {
	application, _, _ := strings.Cut(name, "/")
	return s.Applications[application].Units[name]
}

// UnitNames returns the names of the application's units in numeric order.
func (a Application) UnitNames() []string { return inOrder(a.Units) }

// Leaders returns the names of the units that status shows as the leader, in numeric order.
func (a Application) Leaders() []string {
	var leaders []string
	for _, name := range a.UnitNames() {
		if a.Units[name].Leader {
			leaders = append(leaders, name)
		}
	}
	return leaders
}

// ModelStatus is [Cluster.Status] for any model.
func (c *Cluster) ModelStatus(t testing.TB, model string) Status {
	t.Helper()
	var status Status
	if err := c.decode(t, &status, "status", "-m", c.Name+":"+model); err != nil {
		t.Fatal(err)
	}
	return status
}

// WaitForModel is [Cluster.WaitFor] for any model.
func (c *Cluster) WaitForModel(t testing.TB, model, what string, check func(Status) error) Status {
	t.Helper()
	var status Status
	Eventually(t, what, func() error {
		// Decoding into the last answer would keep what has since gone.
		status = Status{}
		if err := c.decode(t, &status, "status", "-m", c.Name+":"+model); err != nil {
			return err
		}
		return check(status)
	})
	return status
}

// ModelNode is [Cluster.Node] for a machine of any model.
func (c *Cluster) ModelNode(t testing.TB, model, id string) Node {
	t.Helper()
	var node Node
	c.WaitForModel(t, model, "machine "+id+" to have a node", func(s Status) (err error) {
		node, err = c.nodeOf(s.Machines[id])
		return err
	})
	return node
}
