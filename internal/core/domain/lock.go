package domain

// CheckMayWipe refuses a locked machine. Every command that would release,
// reimage or erase a machine asks first, whether or not it is forced.
func (m Machine) CheckMayWipe() error {
	if !m.Locked {
		return nil
	}
	return Conflictf("machine %s is locked. To allow this: muster unlock-machine %[1]s", m.Key.ID)
}
