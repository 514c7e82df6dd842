package config

import (
	"regexp"
	"strings"
)

// Hidden stands in for a secret.
const Hidden = "(hidden)"

// afterScheme matches a URL from its "://", less the punctuation of the sentence around it.
var afterScheme = regexp.MustCompile(`://\S*[^\s"'\\:;,.]`)

// Redact returns a config value without what could be a secret: all of
// cloudinit-userdata, and what RedactURLs hides.
func Redact(key, value string) string {
	if key == cloudInitKey && strings.TrimSpace(value) != "" {
		return Hidden
	}
	return RedactURLs(value)
}

// RedactURLs leaves only the scheme, host and port of each URL in a text. Private
// mirrors put their tokens in the path as often as in the user or the query.
func RedactURLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return afterScheme.ReplaceAllStringFunc(text, func(match string) string {
		host, rest := strings.TrimPrefix(match, "://"), ""
		if end := strings.IndexAny(host, "/?#"); end >= 0 {
			host, rest = host[:end], host[end:]
		}
		if strings.Contains(rest, "@") {
			// The "host" may be the start of a password that has a slash in it.
			return "://" + Hidden
		}
		if at := strings.LastIndex(host, "@"); at >= 0 {
			host = Hidden + host[at:]
		}
		if len(rest) > 1 {
			rest = rest[:1] + Hidden
		}
		return "://" + host + rest
	})
}
