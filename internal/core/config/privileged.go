package config

import (
	"slices"

	"github.com/muster-ha/muster/plugins"
)

// ForSuperusers reports whether a key of model config reaches beyond the model, on a cloud
// with the given settings. A project or a pool is what confines a model in its cloud, and the
// controllers themselves call Charmhub. A cloud that fetches images keeps them for every model.
func ForSuperusers(key string, provider []plugins.Setting) bool {
	if key == containerImages.Key {
		return slices.ContainsFunc(provider, func(s plugins.Setting) bool { return s.Key == key })
	}
	return key == "project" || key == "maas-pool" || key == charmhubKey
}

// RedactForWriter is Redact for a user who is root on the model's machines, and so
// can read all that they are given. Only the controllers are given charmhub-url.
func RedactForWriter(key, value string) string {
	if key == charmhubKey {
		return RedactURLs(value)
	}
	return value
}
