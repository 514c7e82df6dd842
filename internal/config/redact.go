package config

import (
	"regexp"
	"strings"
)

// Hidden stands in for a secret.
const Hidden = "(hidden)"

var (
	urlUser  = regexp.MustCompile(`://\S*@`)
	urlQuery = regexp.MustCompile(`(://[^\s?]*\?)\S+`)
)

// Redact returns a value without what could be a secret: all of
// cloudinit-userdata, and the user, password and query of any URL.
func Redact(key, value string) string {
	if key == cloudInitKey && strings.TrimSpace(value) != "" {
		return Hidden
	}
	return urlQuery.ReplaceAllString(urlUser.ReplaceAllString(value, "://"+Hidden+"@"), "${1}"+Hidden)
}
