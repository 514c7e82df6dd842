package config

// Bootstrap returns the schema of the keys that only bootstrap reads.
func Bootstrap() Schema {
	return Schema{scope: "bootstrap", entries: bootstrapKeys(new(BootstrapSettings))}
}
