package config

// maxAuditLogSizeFormat1 is less than the 300M that Juju's controllers have.
const maxAuditLogSizeFormat1 = 256 * mebibyte

// Release 0.1.0 has none of these keys.
const (
	charmhubKey     = "charmhub-url"
	updateStatusKey = "update-status-hook-interval"
	retryHooksKey   = "automatically-retry-hooks"
)

// KeyNeedingFormat2 finds a key whose value is valid, but which a controller of
// format 1 would not know, or would take for damaged and replace with the default.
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
	for _, key := range []string{charmhubKey, updateStatusKey, retryHooksKey, powerCycleAfterKey, powerCycleWhenOffKey} {
		if _, set := v[key]; set {
			return key, true
		}
	}
	return "", false
}
