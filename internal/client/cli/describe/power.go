package describe

import "github.com/muster-ha/muster/agent/api/musterv1"

// Power is "off" for a machine that the cloud says is off, and otherwise empty.
func Power(m *musterv1.Machine) string {
	if m.GetInstance().GetPoweredOff() {
		return "off"
	}
	return ""
}
