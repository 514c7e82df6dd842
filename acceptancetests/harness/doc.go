// Package harness drives muster's built binaries from Go tests, as an operator
// would. It needs Linux, and no root.
//
//	func TestSurvivesAPowerCut(t *testing.T) {
//		c := harness.New(t).Bootstrap(t, "local", "test")
//		c.MustRun(t, "enable-ha", "--wait")
//		c.Node(t, c.Leader(t)).PowerCut(t)
//		c.MustRun(t, "add-machine", "--wait")
//	}
//
// The binaries come from the folder that MUSTER_BIN names. Without it, a test
// inside muster's checkout first runs "make build".
//
// Methods take the test that is calling, so subtests can share a cluster.
package harness
