package config

// maxAuditLogSizeFormat1 is less than the 300M that Juju's controllers have.
const maxAuditLogSizeFormat1 = 256 * mebibyte

// KeyNeedingFormat2 finds a key whose value is valid, but which a controller of
// format 1 would take for damaged, and replace with the default.
func (v Values) KeyNeedingFormat2() (key string, found bool) {
	if text := v[loggingKey]; withoutForeignTerms(text) != text {
		return loggingKey, true
	}
	if parsed, err := ParseCloudInit(v[cloudInitKey]); err == nil && parsed.needsFormat2 {
		return cloudInitKey, true
	}
	if size, set := v.AuditLogSize(); set && size > maxAuditLogSizeFormat1 {
		return auditLogSizeKey, true
	}
	return "", false
}
