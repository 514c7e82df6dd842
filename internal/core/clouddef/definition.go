// Package clouddef compares, redacts and checks the definition of a cloud, for the
// client and the controllers alike. It does no I/O.
package clouddef

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/plugins"
)

// SameDefinition compares what a clouds.yaml says of two clouds' regions, which
// leaves out their names and credentials.
func SameDefinition(a, b plugins.Cloud) bool {
	return a.Endpoint == b.Endpoint && slices.Equal(a.CACertificates, b.CACertificates) &&
		a.SkipTLSVerify == b.SkipTLSVerify && maps.Equal(a.Config, b.Config)
}

var (
	urlLogin = regexp.MustCompile(`(?s)://.*@`)
	// bareLogin is a user and a password with no scheme before them. A user alone is a manual cloud's.
	bareLogin = regexp.MustCompile(`(?s)^[^/]*:.*@`)
	urlQuery  = regexp.MustCompile(`(?s)\?.+`)
)

// RedactEndpoint hides an endpoint's login and query. It keeps the path, which
// is part of a cloud's address.
func RedactEndpoint(endpoint string) string {
	if strings.Contains(endpoint, "://") {
		endpoint = urlLogin.ReplaceAllString(endpoint, "://"+config.Hidden+"@")
	} else {
		endpoint = bareLogin.ReplaceAllString(endpoint, config.Hidden+"@")
	}
	return urlQuery.ReplaceAllString(endpoint, "?"+config.Hidden)
}

// RedactConfig returns a cloud's config without what could be a secret. Only a
// provider knows what its own keys hold, so the value of any key that is not
// muster's is hidden, unless it is a duration or a boolean.
func RedactConfig(values map[string]string, provider []plugins.Setting) map[string]string {
	schema, redacted := config.AllScopes(provider), map[string]string{}
	for key, value := range values {
		_, notDuration := time.ParseDuration(value)
		_, notBoolean := strconv.ParseBool(value)
		switch {
		case schema.Has(key) && strings.HasSuffix(key, "-proxy") && !strings.Contains(value, "://"):
			redacted[key] = RedactEndpoint(value)
		case schema.Has(key), key == config.DefaultSeriesKey:
			redacted[key] = config.Redact(key, value)
		case notDuration == nil, notBoolean == nil:
			redacted[key] = value
		default:
			redacted[key] = config.Hidden
		}
	}
	return redacted
}
