package hookrun

import (
	"cmp"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/hooktool"
	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
)

const (
	usualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// snapPath is missing from a service's PATH on some systems, and many charms install snaps.
	snapPath = "/snap/bin"
)

// inherited is all that a hook gets of the agent's environment, besides PATH. On a shared
// host the rest is that of whoever ran bootstrap, and may hold their secrets.
var inherited = []string{"HOME", "USER", "LOGNAME", "TMPDIR", "TZ"}

// environmentFor returns the whole of a hook's environment.
func environmentFor(request Request, toolsDir string, socket *toolSocket) []string {
	machine := request.Environment
	// This fails only if the working folder has gone, and then so does starting the hook.
	charmDir, _ := filepath.Abs(request.CharmDir)
	variables := map[string]string{
		"PATH":                      searchPath(toolsDir),
		"LANG":                      "C.UTF-8",
		"DEBIAN_FRONTEND":           "noninteractive",
		"APT_LISTCHANGES_FRONTEND":  "none",
		"CHARM_DIR":                 charmDir,
		"JUJU_CHARM_DIR":            charmDir,
		"JUJU_HOOK_NAME":            request.Hook.Name(),
		"JUJU_DISPATCH_PATH":        "",
		"JUJU_UNIT_NAME":            string(request.Assignment.Unit.Key.Name),
		"JUJU_PRINCIPAL_UNIT":       string(request.Assignment.Unit.Principal),
		"JUJU_MODEL_NAME":           machine.ModelName,
		"JUJU_MODEL_UUID":           string(machine.Model),
		"JUJU_MACHINE_ID":           string(machine.Machine),
		"JUJU_AVAILABILITY_ZONE":    machine.Zone,
		"JUJU_VERSION":              charm.JujuVersion,
		"JUJU_API_ADDRESSES":        strings.Join(request.APIAddresses, " "),
		"JUJU_AGENT_SOCKET_NETWORK": "unix",
		wire.SocketVariable:         socket.address,
		wire.ContextVariable:        socket.contextID,
		"JUJU_CHARM_HTTP_PROXY":     "",
		"JUJU_CHARM_HTTPS_PROXY":    "",
		"JUJU_CHARM_FTP_PROXY":      "",
		"JUJU_CHARM_NO_PROXY":       "",
	}
	maps.Copy(variables, machine.Proxies)
	if !request.isCommand() {
		variables["JUJU_DISPATCH_PATH"] = request.dispatchPath()
	}
	maps.Copy(variables, taskVariables(request))
	if event := request.Hook.Relation; event.Endpoint != "" {
		variables["JUJU_RELATION"], variables["JUJU_RELATION_ID"] = event.Endpoint, hooktool.RelationID(event.Endpoint, event.ID)
		variables["JUJU_REMOTE_APP"], variables["JUJU_REMOTE_UNIT"] = string(event.RemoteApplication), string(event.RemoteUnit)
		if event.Departing != "" {
			variables["JUJU_DEPARTING_UNIT"] = string(event.Departing)
		}
	}
	if id := request.Hook.Storage; id != "" {
		variables["JUJU_STORAGE_ID"] = string(id)
		variables["JUJU_STORAGE_LOCATION"] = request.Unit.StorageLocation(id)
		variables["JUJU_STORAGE_KIND"] = hooktool.StorageKind
	}
	if secret := request.Hook.Secret; secret.ID != "" {
		variables["JUJU_SECRET_ID"], variables["JUJU_SECRET_LABEL"] = secret.ID.URI(), secret.Label
		if kind := request.Hook.Kind; kind == domain.SecretRemove || kind == domain.SecretExpired {
			variables["JUJU_SECRET_REVISION"] = strconv.Itoa(secret.Revision)
		}
	}
	// systemd gives a service no HOME, and many programs need one.
	if self, err := user.Current(); err == nil {
		variables["HOME"], variables["USER"], variables["LOGNAME"] = self.HomeDir, self.Username, self.Username
	}
	for _, name := range inherited {
		if value := os.Getenv(name); value != "" {
			variables[name] = value
		}
	}
	var environment []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		environment = append(environment, name+"="+variables[name])
	}
	return environment
}

func searchPath(toolsDir string) string {
	dirs := append([]string{toolsDir}, filepath.SplitList(cmp.Or(os.Getenv("PATH"), usualPath))...)
	if !slices.Contains(dirs, snapPath) {
		dirs = append(dirs, snapPath)
	}
	return strings.Join(dirs, string(os.PathListSeparator))
}
