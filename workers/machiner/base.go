package machiner

import "strings"

// BaseOf returns the base that an os-release file describes, or "".
func BaseOf(osRelease string) string {
	fields := map[string]string{}
	for line := range strings.Lines(osRelease) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[key] = strings.Trim(value, `"'`)
	}
	if fields["ID"] == "" || fields["VERSION_ID"] == "" {
		return ""
	}
	return fields["ID"] + "@" + fields["VERSION_ID"]
}
