package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/constraints"
)

// DefaultSeriesKey is Juju's older way to say default-base. It is never stored.
const DefaultSeriesKey = "default-series"

const harvestModeKey = "provisioner-harvest-mode"

// jujuKeys are the keys of Juju's config that muster's own schemas lack.
var jujuKeys = strings.Fields(
	// Models.
	`agent-metadata-url agent-stream agent-version authorized-keys-path backup-dir
	container-image-metadata-defaults-disabled container-image-metadata-url container-image-reference
	container-image-stream container-inherit-properties development
	disable-network-management disable-telemetry egress-subnets extra-info fan-config firewall-mode
	ignore-machine-addresses image-metadata-defaults-disabled image-metadata-url image-stream logforward-enabled
	logging-output max-action-results-age max-action-results-size max-status-history-age
	max-status-history-size mode name net-bond-reconfigure-delay project provisioner-harvest-mode proxy-ssh
	resource-tags saas-ingress-allow secret-backend snap-store-assertions snap-store-proxy snap-store-proxy-url
	ssh-allow ssl-hostname-verification storage-default-block-source storage-default-filesystem-source
	syslog-ca-cert syslog-client-cert syslog-client-key syslog-host test-mode transmit-vendor-metrics type
	uuid ` +
		// Controllers.
		`agent-logfile-max-backups agent-logfile-max-size allow-model-access api-port-open-delay
	application-resource-download-limit audit-log-capture-args audit-log-exclude-methods audit-log-max-backups
	autocert-dns-name autocert-url ca-cert caas-image-repo caas-operator-image-path charmstore-url
	controller-api-port controller-name controller-resource-download-limit controller-uuid features
	identity-public-key identity-url juju-db-snap-channel jujud-controller-snap-source login-token-refresh-url
	max-agent-state-size max-charm-state-size max-debug-log-duration max-prune-txn-batch-size max-prune-txn-passes
	max-txn-log-size metering-url migration-agent-wait-time model-logfile-max-backups model-logfile-max-size
	mongo-memory-profile object-store-s3-endpoint object-store-s3-static-key object-store-s3-static-secret
	object-store-s3-static-session object-store-type open-telemetry-enabled open-telemetry-endpoint
	open-telemetry-insecure open-telemetry-sample-ratio open-telemetry-stack-traces
	open-telemetry-tail-sampling-threshold prune-txn-query-count prune-txn-sleep-time public-dns-address
	query-tracing-enabled query-tracing-threshold set-numa-control-policy ssh-max-concurrent-connections
	ssh-server-port state-port system-ssh-keys ` +
		// Bootstrap.
		`admin-secret bootstrap-addresses-delay ca-private-key controller-external-ips controller-external-name
	controller-service-type`)

// structuredJujuKeys are those whose value may be a list or a mapping.
var structuredJujuKeys = []string{"audit-log-exclude-methods", "controller-external-ips", "features", "resource-tags"}

// IsJujuKey says that Juju has a key, and muster has not. A provider still may.
func IsJujuKey(key string) bool { return slices.Contains(jujuKeys, key) }

// ValueText returns the text of a key's value in a YAML file. The value may be
// nested in the entry's own, as it is in a listing.
func ValueText(entry yamlfile.Entry, value yamlfile.Node) (string, error) {
	switch {
	case !value.IsMap() && !value.IsList():
		return value.Text()
	case slices.Contains(structuredJujuKeys, entry.Key):
		return value.Flow()
	default:
		return "", entry.Errorf("%s must be a single value; for text of several lines, write | after the colon", QuoteKey(entry.Key))
	}
}

// DropJujuKeys deletes the keys that Juju has and for which has is false, and returns them.
func (v Values) DropJujuKeys(has func(key string) bool) (dropped []string, err error) {
	for _, key := range slices.Sorted(maps.Keys(v)) {
		if !IsJujuKey(key) || has(key) {
			continue
		}
		// With these Juju keeps the instance of a removed machine, which muster would wipe.
		if mode := strings.ToLower(strings.TrimSpace(v[key])); key == harvestModeKey && (mode == "none" || mode == "unknown") {
			return nil, errors.Errorf("%s=%s cannot be honoured: muster releases a removed machine's instance unless remove-machine is given --keep-instance", key, mode)
		}
		delete(v, key)
		dropped = append(dropped, key)
	}
	return dropped, nil
}

// JujuKeysWarning tells a user of the keys that DropJujuKeys returned.
func JujuKeysWarning(dropped []string) string {
	return "ignoring Juju config that muster has no use for: " + strings.Join(slices.Compact(slices.Sorted(slices.Values(dropped))), ", ")
}

// TranslateSeries replaces default-series with the default-base that it means.
// Juju's listings give both, so they may stand together unless they disagree.
func (v Values) TranslateSeries() error {
	series, given := v[DefaultSeriesKey]
	if !given {
		return nil
	}
	ofSeries, err := constraints.ParseSeries(strings.TrimSpace(series))
	if err != nil {
		return errors.Annotatef(err, "bad value for %s", DefaultSeriesKey)
	}
	// A bad default-base is left for Validate to report.
	meant := constraints.FormatBase(ofSeries)
	if other, err := base.check(v[DefaultBaseKey]); err == nil && other != "" && meant != "" && other != meant {
		return errors.Errorf("%s is %s, but %s is %s; give only one", DefaultSeriesKey, constraints.SeriesOf(ofSeries), DefaultBaseKey, other)
	}
	v[DefaultBaseKey] = cmp.Or(v[DefaultBaseKey], meant)
	delete(v, DefaultSeriesKey)
	return nil
}
