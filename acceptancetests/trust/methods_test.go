package trust

// method says who may call one API method or plain path.
type method struct {
	audience audience
	// aboutMachine0 is a JSON request in which an agent meddles with machine 0,
	// which is not its own. CLAIM, MEMBER and MODEL stand for that machine's,
	// and text in angle brackets is encoded as bytes.
	// An agent's method needs one, unless its request can name no machine.
	aboutMachine0  string
	namesNoMachine bool
}

var (
	forAnybody = method{audience: anybody}
	forJoiners = method{audience: joiners}
	forUsers   = method{audience: users}
	// forAgents is a method that can only be about the caller's own machine.
	forAgents = method{audience: agents, namesNoMachine: true}
)

func forAgentsButNot(request string) method { return method{audience: agents, aboutMachine0: request} }

// methods lists every method of package muster.v1. A new method needs a row.
var methods = map[string]method{
	"AgentService/Join":          forJoiners,
	"AgentService/Attach":        {audience: formerAgents, namesNoMachine: true},
	"AgentService/ReportStarted": forAgents,
	"AgentService/MarkDead":      forAgents,
	"AgentService/Renew":         forAgentsButNot(`{"member": "MEMBER"}`),

	"CloudService/ListSpaces":       forUsers,
	"CloudService/ReloadSpaces":     forUsers,
	"CloudService/UpdateCredential": forUsers,

	"ContainerService/GetContainerBoot":      forAgentsButNot(`{"claim": "CLAIM"}`),
	"ContainerService/GetContainerJob":       forAgentsButNot(`{"container": "0/lxd/0"}`),
	"ContainerService/ListContainerAttempts": forAgents,
	"ContainerService/RecordContainerEvent":  forAgentsButNot(`{"event": "<{"kind": "removed", "machine": {"model": "MODEL", "id": "0/lxd/0"}}>"}`),
	"ContainerService/SightContainers":       forAgentsButNot(`{"sightings": "<[{"claim": "CLAIM"}]>"}`),
	"ContainerService/WatchContainers":       forAgents,

	"ControllerService/Destroy":             forUsers,
	"ControllerService/EnableHA":            forUsers,
	"ControllerService/GetController":       forUsers,
	"ControllerService/GetControllerConfig": forUsers,
	"ControllerService/SetControllerConfig": forUsers,

	"DeclarationService/Apply": forUsers,

	"DoctorService/Diagnose": forUsers,

	"HostService/AddHost":     forUsers,
	"HostService/PrepareHost": forUsers,

	"MachineService/AddMachines":       forUsers,
	"MachineService/RemoveMachines":    forUsers,
	"MachineService/RetryProvisioning": forUsers,
	"MachineService/Status":            forUsers,
	"MachineService/WatchMachines":     forUsers,

	"ModelManagerService/AddModel":         forUsers,
	"ModelManagerService/DestroyModel":     forUsers,
	"ModelManagerService/GetModelDefaults": forUsers,
	"ModelManagerService/ListModels":       forUsers,
	"ModelManagerService/SetModelDefaults": forUsers,

	"ModelService/GetConstraints": forUsers,
	"ModelService/GetModelConfig": forUsers,
	"ModelService/SetConstraints": forUsers,
	"ModelService/SetModelConfig": forUsers,

	"PluginService/ListPlugins": forUsers,

	"UserCertificateService/RenewUserCertificate": forUsers,
}

// plainPaths lists what is served outside the services. AGENT stands for the
// SHA-256 of musterd.
var plainPaths = map[string]method{
	"PUT /plugins/AGENT":      forUsers,
	"GET /backup":             forUsers,
	"GET /redirect-addresses": forAgents,
	"GET /health":             forAnybody,
	"GET /binaries/AGENT":     {audience: downloaders},
}
