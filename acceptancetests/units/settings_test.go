package units

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

func settingsReachTheCharm(t *testing.T, m model) {
	charm := m.Charm("web", "").WithMetadata("provides: {website: http}")
	charm["config.yaml"] += "  port: {type: int, default: 80}\n  debug: {type: boolean}\n"
	m.deployTogether(t, charm, 1, "--config", "port=8080", "--constraints", "mem=1G")

	step(t, "config", func(t *testing.T) {
		equal(t, "the charm's config", m.inUnit(t, "web/0", "config-get --format json"), `{"greeting":"hi","port":8080}`)
		says(t, m.MustFail(t, "config", "web", "greeting=lost", "port=eighty").Stderr, `"port"`, "whole number")
		says(t, m.MustFail(t, "config", "web", "prot=1").Stderr, `did you mean "port"`)
		says(t, m.MustFail(t, "config", "wbe").Stderr, "wbe", "not found")
		m.wantHooks(t, "web/0", leaderSetup)

		const awkward = `it's "$HOME" = héllo`
		m.MustRun(t, "config", "web", "--file", file(t, "options.yaml", "\ufeffweb:\r\n  debug: true\r\n"), "--wait")
		m.MustRun(t, "config", "web", "greeting="+awkward, "--reset", "port", "--wait")
		equal(t, "the charm's config", m.inUnit(t, "web/0", "config-get debug; config-get port; config-get greeting"), "True\n80\n"+awkward)
		equal(t, "one option", m.MustRun(t, "config", "web", "port").Stdout, "80\n")
		type setting struct {
			Type, Source string
			Value        any
		}
		settings := decode[struct{ Settings map[string]setting }](t, m.MustRun(t, "config", "web", "--format", "json")).Settings
		equal(t, "debug", settings["debug"], setting{"boolean", "user", true})
		equal(t, "port", settings["port"], setting{"int", "default", 80.0})
	})
	step(t, "trust", func(t *testing.T) {
		says(t, m.MustFail(t, "exec", "--unit", "web/0", "credential-get").Output(), "muster trust -m "+m.name+" web")
		before := m.timesRun(t, "web/0", "config-changed")
		m.MustRun(t, "trust", "web")
		m.settle(t, "web/0")
		equal(t, "runs of config-changed", m.timesRun(t, "web/0", "config-changed"), before+1)
		says(t, m.inUnit(t, "web/0", "credential-get --format json"), `"type":"local"`)
		m.MustRun(t, "trust", "web", "--remove")
		says(t, m.MustFail(t, "exec", "--unit", "web/0", "credential-get").Output(), "muster trust -m "+m.name+" web")
	})
	step(t, "constraints are for later machines", func(t *testing.T) {
		equal(t, "constraints", m.MustRun(t, "constraints", "web").Stdout, "mem=1024M\n")
		m.MustRun(t, "set-constraints", "web", "cores=1")
		says(t, m.MustFail(t, "set-constraints", "web", "memory=1G").Stderr, "memory")
		equal(t, "constraints", m.MustRun(t, "constraints", "web").Stdout, "cores=1\n")
		m.MustRun(t, "add-unit", "web")
		machines := m.status(t).Machines
		says(t, machines["1"].Constraints, "cores=1")
		omits(t, machines["0"].Constraints, "cores")
		says(t, m.MustRun(t, "show-application", "web").Stdout, "charm: web", "cores: 1", "principal: true", "website:", "units: [web/0, web/1]")
	})
	step(t, "a refused command records nothing", func(t *testing.T) {
		archive := charm.Archive(t)
		says(t, m.MustFail(t, "deploy", archive).Stderr, "web", "already")
		says(t, m.MustFail(t, "deploy", archive, "other", "-n", "2", "--to", "0,9").Stderr, "9", "not found")
		says(t, m.MustFail(t, "deploy", archive, "other", "--config", "port=eighty").Stderr, `"port"`, "whole number")
		says(t, m.MustFail(t, "deploy", archive, "other", "--bind", "website=nowhere").Stderr, "nowhere")
		says(t, m.MustRun(t, "deploy", archive, "other", "--dry-run").Stdout, "would add unit other/0 on new machine 2")
		status := m.status(t)
		equal(t, "applications", len(status.Applications), 1)
		wantList(t, "machines", status.IDs(), "0", "1")
	})
}

func resourcesAreFetchedAndReplaced(t *testing.T, m model) {
	charm := m.Charm("web", `case $hook in install | upgrade-charm) cat "$(resource-get site)" > "$notes.site"; esac`).
		WithMetadata("resources:\n  site: {type: file, filename: site.txt}\n  extra: {type: file, filename: extra.txt}")
	says(t, m.MustFail(t, "deploy", charm.Archive(t), "--resource", "stie="+file(t, "site.txt", "x")).Stderr, `did you mean "site"`)
	m.deployTogether(t, charm, 1, "--resource", "site="+file(t, "site.txt", "first"))
	equal(t, "the resource", m.Note(t, "web/0", "site"), "first")
	says(t, m.MustRun(t, "resources", "web").Stdout, "site", "extra")

	m.MustRun(t, "attach-resource", "web", "site="+file(t, "site.txt", "second"), "--wait")
	equal(t, "the resource", m.Note(t, "web/0", "site"), "second")
	m.wantHooks(t, "web/0", leaderSetup, "upgrade-charm config-changed")
	says(t, m.MustRun(t, "resources", "web", "--format", "json").Stdout, testcharm.SHA256([]byte("second")))

	m.MustRun(t, "refresh", "web", "--path", charm.With(testcharm.Files{"version": "2"}).Archive(t), "--wait")
	equal(t, "the resource after a refresh", m.inUnit(t, "web/0", `cat "$(resource-get site)"`), "second")

	says(t, m.MustFail(t, "exec", "--unit", "web/0", "resource-get extra").Output(), "muster attach-resource -m "+m.name+" web extra=FILE")
	m.MustRun(t, "refresh", "web", "--resource", "extra="+file(t, "extra.txt", "more"), "--wait")
	equal(t, "the resource that came late", m.inUnit(t, "web/0", `cat "$(resource-get extra)"`), "more")
}

func storageIsFolders(t *testing.T, m model) {
	block := m.Charm("disk", "").WithMetadata("storage: {osd: {type: block}}")
	says(t, m.MustFail(t, "deploy", block.Archive(t)).Stderr, "block storage", "osd")

	charm := m.Charm("db", `if [ $hook = data-storage-attached ]; then echo rows > "$(storage-get location)/table"; fi`).
		WithMetadata("storage: {data: {type: filesystem, multiple: {range: 1-2}}}")
	m.deployTogether(t, charm, 1)
	m.MustRun(t, "add-unit", "db", "--to", "0", "--wait")
	m.inUnit(t, "db/1", "storage-add data")
	m.settle(t, "db/1")
	wantList(t, "the storage", m.showUnit(t, "db/1").Storage, "data/1", "data/2")
	says(t, m.MustFail(t, "exec", "--unit", "db/1", "storage-add data").Output(), "data", "2")
	kept, destroyed := m.inUnit(t, "db/0", "storage-get -s data/0 location"), m.inUnit(t, "db/1", "storage-get -s data/2 location")
	equal(t, "the hook wrote to the folder", exists(filepath.Join(destroyed, "table")), true)

	says(t, m.MustRun(t, "remove-unit", "db/1", "--destroy-storage", "--no-prompt", "--wait").Output(), "(data/1, data/2) is deleted")
	equal(t, "the destroyed folder is there", exists(destroyed), false)
	m.wantHooks(t, "db/1", "data-storage-attached", followerSetup, "data-storage-attached data-storage-detaching data-storage-detaching stop remove")
	says(t, m.MustRun(t, "remove-application", "db", "--no-prompt", "--wait").Output(), "(data/0) is kept there")
	rows, err := os.ReadFile(filepath.Join(kept, "table"))
	must(t, err)
	equal(t, "the kept data", string(rows), "rows\n")
}
