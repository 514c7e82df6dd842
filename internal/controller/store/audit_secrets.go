package store

import (
	"regexp"
	"strings"
)

// Every replica must store the same audit entry, whichever release it runs. So each
// format has its own rule for hiding secrets, and a released rule never changes.
// The API server hides more as it reads, by the rule of its own release.

const (
	hidden = "(hidden)"
	// wholeSecretKey is the config key whose whole value is hidden.
	wholeSecretKey = "cloudinit-userdata"
)

type substitution struct {
	pattern *regexp.Regexp
	with    string
}

var (
	// Format 1 hides a URL's user, password and query.
	urlSecretsOfFormat1 = []substitution{
		{regexp.MustCompile(`://\S*@`), "://" + hidden + "@"},
		{regexp.MustCompile(`(://[^\s?]*\?)\S+`), "${1}" + hidden},
	}
	// Format 2 leaves only the scheme, host and port. An "@" after a slash leaves
	// it unclear which part is the host, so that goes too.
	urlSecretsOfFormat2 = []substitution{
		{regexp.MustCompile(`://[^\s/?#]*[/?#]\S*@\S*`), "://" + hidden},
		{regexp.MustCompile(`://\S*@`), "://" + hidden + "@"},
		{regexp.MustCompile(`(://[^\s/?#]*[/?#])\S+`), "${1}" + hidden},
	}
)

// hideSecrets returns a config value as the audit log of a format stores it.
func hideSecrets(format int, key, value string) string {
	if key == wholeSecretKey && strings.TrimSpace(value) != "" {
		return hidden
	}
	rule := urlSecretsOfFormat2
	if format < 2 {
		rule = urlSecretsOfFormat1
	}
	for _, step := range rule {
		value = step.pattern.ReplaceAllString(value, step.with)
	}
	return value
}
