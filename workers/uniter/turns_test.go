package uniter

import "testing"

func TestAUnitWaitsItsTurnToUnpackAndHoldsUpNoHook(t *testing.T) {
	f := newFixture(t)
	f.deploy("", web0, web1)
	f.start(web0)
	f.awaitStarted(web0)
	for range cap(f.host.Folders) {
		f.host.Folders <- struct{}{}
	}
	const waiting = "unpack: waiting for other units"
	second := f.start(web1)
	f.awaitStep(second, waiting)
	f.change(func() { f.units[web0].Goal.Config = "second" })
	f.awaitHooks(setup + " config-changed")

	// The wait does not keep the agent from stopping.
	f.stop(second)
	f.awaitStep(f.start(web1), waiting)
	f.host.Folders.Release()
	f.awaitStarted(web1)
}
