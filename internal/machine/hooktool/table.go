package hooktool

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/spf13/pflag"
)

// action does a tool's work, once its flags are parsed. It returns what to print, in the tool's format.
type action func(ctx context.Context, args []string, files Files) (any, error)

// tool is one hook tool.
type tool struct {
	// args and purpose are for --help.
	args, purpose string
	// maxArgs bounds the arguments that are not flags.
	maxArgs int
	output  output
	// define adds the tool's own flags for one call, and returns the action that reads them.
	define func(*Context, *pflag.FlagSet) action
}

const anyNumber = math.MaxInt

// output says which of the flags --format and --output a tool has.
type output int

const (
	// silent tools have neither.
	silent output = iota
	// ignoresFormat is for silent tools to which old charms pass --format.
	ignoresFormat
	// smartByDefault and yamlByDefault tools have both.
	smartByDefault
	yamlByDefault
)

var tools = map[string]tool{
	"juju-log":    {"MESSAGE...", "Write a message to the unit's log.", anyNumber, ignoresFormat, jujuLog},
	"juju-reboot": {"", "Reboot the machine once the hook has succeeded.", 0, silent, jujuReboot},
	"config-get":  {"[KEY]", "Print the application's config.", 1, smartByDefault, configGet},

	"status-set":              {"active|blocked|waiting|maintenance [MESSAGE]", "Set the workload's status.", 2, silent, statusSet},
	"status-get":              {"", "Print the workload's status.", 0, smartByDefault, statusGet},
	"application-version-set": {"VERSION", "Set the workload's version.", 1, silent, applicationVersionSet},
	"goal-state":              {"", "Print the units that the application, and those related to it, are to have.", 0, yamlByDefault, goalState},

	"is-leader":  {"", "Print whether this unit leads for the next 30 seconds.", 0, smartByDefault, isLeader},
	"leader-get": {"[KEY]", "Print the leader's settings.", 1, smartByDefault, leaderGet},
	"leader-set": {"KEY=VALUE...", "Change the leader's settings. An empty value deletes its key.", anyNumber, silent, leaderSet},

	"network-get":  {"BINDING", "Print the machine's addresses in a binding's space.", 1, smartByDefault, networkGet},
	"unit-get":     {"private-address|public-address", "Print the unit's address.", 1, smartByDefault, unitGet},
	"open-port":    {portSyntax, "Record that the unit serves a port.", 1, ignoresFormat, openPort},
	"close-port":   {portSyntax, "Record that the unit no longer serves a port.", 1, ignoresFormat, closePort},
	"opened-ports": {"", "Print the unit's open ports.", 0, smartByDefault, openedPorts},

	"state-get":    {"[KEY]", "Print the unit's stored state.", 1, smartByDefault, stateGet},
	"state-set":    {"KEY=VALUE...", "Store state for the unit, on the controllers.", anyNumber, silent, stateSet},
	"state-delete": {"KEY", "Delete a key of the unit's stored state.", 1, silent, stateDelete},

	"storage-list":   {"[NAME]", "Print the ids of the unit's storage.", 1, smartByDefault, storageList},
	"storage-get":    {"[kind|location]", "Describe an instance of storage.", 1, smartByDefault, storageGet},
	"storage-add":    {"NAME[=COUNT]...", "Add instances of storage to the unit.", anyNumber, silent, storageAdd},
	"resource-get":   {"NAME", "Fetch a resource, and print its path.", 1, silent, resourceGet},
	"credential-get": {"", "Print the cloud and its credential. The application must be trusted.", 0, smartByDefault, credentialGet},

	"relation-ids":       {"[ENDPOINT]", "Print the ids of an endpoint's relations.", 1, smartByDefault, relationIDs},
	"relation-list":      {"", "Print the units at the other end of a relation.", 0, smartByDefault, relationList},
	"relation-get":       {"[KEY|-] [UNIT|APPLICATION]", "Print a relation's data.", 2, smartByDefault, relationGet},
	"relation-set":       {"KEY=VALUE...", "Change a relation's data. An empty value deletes its key.", anyNumber, ignoresFormat, relationSet},
	"relation-model-get": {"", "Print the model at the other end of a relation.", 0, smartByDefault, relationModelGet},

	"secret-ids":      {"", "Print the ids of the secrets that the unit may change.", 0, smartByDefault, secretIDs},
	"secret-get":      {"[ID] [KEY[#base64]]", "Print a secret's content.", 2, smartByDefault, secretGet},
	"secret-info-get": {"[ID]", "Describe a secret that the unit may change.", 1, yamlByDefault, secretInfoGet},
	"secret-add":      {secretPairs, "Add a secret, and print its URI.", anyNumber, silent, secretAdd},
	"secret-set":      {"ID [" + secretPairs + "]", "Change a secret. New content replaces all of its keys.", anyNumber, silent, secretSet},
	"secret-remove":   {"ID", "Remove a secret, or one of its revisions.", 1, silent, secretRemove},
	"secret-grant":    {"ID", "Let the other end of a relation read a secret.", 1, silent, secretGrant},
	"secret-revoke":   {"ID", "Stop an application or a unit from reading a secret.", 1, silent, secretRevoke},

	"action-get":  {"[KEY]", "Print the action's parameters.", 1, smartByDefault, inTask(actionGet)},
	"action-set":  {"KEY=VALUE...", "Set the action's results.", anyNumber, silent, inTask(actionSet)},
	"action-log":  {"MESSAGE", "Report the action's progress.", anyNumber, silent, inTask(actionLog)},
	"action-fail": {"[MESSAGE]", "Mark the action as failed.", 1, silent, inTask(actionFail)},
}

// Names lists the tools.
func Names() []string { return slices.Sorted(maps.Keys(tools)) }
