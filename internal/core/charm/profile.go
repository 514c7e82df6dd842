package charm

import (
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/yamlfile"
)

// readProfile refuses what Juju does: settings that are the operator's to choose, and
// devices that would change the instance's disks or networks.
func (d *Definition) readProfile(top mapping) error {
	config, err := readEach(top.at("config"), readProfileSetting)
	if err != nil {
		return err
	}
	devices, err := readEach(top.at("devices"), readProfileDevice)
	if err == nil && len(config)+len(devices) > 0 {
		d.LXDProfile = &LXDProfile{Config: config, Devices: devices}
	}
	return err
}

func readProfileSetting(entry yamlfile.Entry) (string, error) {
	for _, prefix := range []string{"boot", "limits", "migration"} {
		if strings.HasPrefix(entry.Key, prefix) {
			return "", entry.Errorf("a charm may not set %.120q, nor any other key under boot, limits or migration", entry.Key)
		}
	}
	return entry.Value.Text()
}

func readProfileDevice(entry yamlfile.Entry) (map[string]string, error) {
	device, err := entry.Value.Flat()
	if kind, has := device["type"]; has && !slices.Contains([]string{"unix-char", "unix-block", "gpu", "usb"}, kind) {
		return nil, entry.Errorf("device %.120q has the type %.32q; a charm may add only unix-char, unix-block, gpu and usb devices", entry.Key, kind)
	}
	return device, err
}
