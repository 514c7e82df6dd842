package lxd

import (
	"testing"

	"github.com/muster-ha/muster/plugins"
)

func TestACharmsProfileIsPartOfTheInstanceAndGoesWithIt(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		p, request := f.provider(), requestIn("team")
		request.Spec.LXDProfile = &plugins.LXDProfile{
			Config:  map[string]string{"security.nesting": "true"},
			Devices: map[string]map[string]string{"tun": {"type": "unix-char", "path": "/dev/net/tun"}},
		}
		inst, err := p.Acquire(t.Context(), request)
		succeeds(t, err)
		same(t, inst.Mark, testMark)
		created := f.instances["team/"+inst.Name]
		same[any](t, created["config"].(object)["security.nesting"], "true")
		same[any](t, created["expanded_devices"].(object)["tun"], object{"type": "unix-char", "path": "/dev/net/tun"})

		_, err = p.Release(t.Context(), inst.ID, testMark)
		succeeds(t, err)
		same(t, len(f.instances), 0)
		same(t, f.count("POST /1.0/profiles"), 0)
	})
}

func TestACharmsProfileCannotReplaceWhatMusterSets(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		refused := map[string]plugins.LXDProfile{}
		for _, key := range []string{keyClaim, keyKeep, "cloud-init.user-data", "user.user-data", "cloud-init.network-config", "limits.cpu", "security.protection.delete"} {
			refused[key] = plugins.LXDProfile{Config: map[string]string{key: "true"}}
		}
		for name, kind := range map[string]string{"root": "gpu", "eth0": "usb", "share": "disk", "eth9": "nic", "untyped": ""} {
			refused[name] = plugins.LXDProfile{Devices: map[string]map[string]string{name: {"type": kind}}}
		}
		for name, profile := range refused {
			request := requestIn("default")
			request.Spec.LXDProfile = &profile
			_, err := f.provider().Acquire(t.Context(), request)
			failsAs(t, err, plugins.Invalid, `"`+name+`"`)
		}
		same(t, f.count("POST /1.0/instances"), 0)
	})
}
