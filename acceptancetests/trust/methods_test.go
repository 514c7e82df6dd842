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
	// aboutUnit takes the place of both in a method about a unit. UNIT and INCARNATION stand for a real one's.
	aboutUnit string
}

var (
	forAnybody = method{audience: anybody}
	forJoiners = method{audience: joiners}
	forReaders = method{audience: readers}
	forAdmins  = method{audience: admins}
	// forAgents is a method that can only be about the caller's own machine.
	forAgents = method{audience: agents, namesNoMachine: true}
)

func forAgentsButNot(request string) method { return method{audience: agents, aboutMachine0: request} }

func forOwnUnits(request string) method { return method{audience: agents, aboutUnit: request} }

const (
	ticket    = `{"ticket": {"holder": "MEMBER", "id": "any"}}`
	namedUnit = `{"unit": "UNIT"}`
)

// methods has every method of package muster.v1. It is written apart from the
// server's own table, so that a slip in one is caught by the other.
var methods = map[string]method{
	"AdoptionService/Adopt":                       forAdmins,
	"AdoptionService/PlanAdoption":                forAdmins,
	"AdoptionService/TakeBack":                    forAdmins,
	"AgentService/Attach":                         {audience: formerAgents, namesNoMachine: true},
	"AgentService/Join":                           forJoiners,
	"AgentService/MarkDead":                       forAgents,
	"AgentService/Renew":                          forAgentsButNot(`{"member": "MEMBER"}`),
	"AgentService/ReportStarted":                  forAgents,
	"ApplicationService/AddUnits":                 forAdmins,
	"ApplicationService/ConfigureApplication":     forAdmins,
	"ApplicationService/Deploy":                   forAdmins,
	"ApplicationService/GetApplicationConfig":     forReaders,
	"ApplicationService/GetApplications":          forReaders,
	"ApplicationService/ReadUnitLog":              forReaders,
	"ApplicationService/Refresh":                  forAdmins,
	"ApplicationService/RemoveUnits":              forAdmins,
	"ApplicationService/Resolve":                  forAdmins,
	"ApplicationService/WatchApplications":        forReaders,
	"CloudService/GetCloud":                       forReaders,
	"CloudService/ListSpaces":                     forReaders,
	"CloudService/ReloadSpaces":                   forAdmins,
	"CloudService/UpdateCloud":                    forAdmins,
	"CloudService/UpdateCredential":               forAdmins,
	"ContainerService/GetContainerBoot":           forAgentsButNot(`{"claim": "CLAIM"}`),
	"ContainerService/GetContainerJob":            forAgentsButNot(`{"container": "0/lxd/0"}`),
	"ContainerService/ListContainerAttempts":      forAgents,
	"ContainerService/RecordContainerEvent":       forAgentsButNot(`{"event": "<{"kind": "removed", "machine": {"model": "MODEL", "id": "0/lxd/0"}}>"}`),
	"ContainerService/SightContainers":            forAgentsButNot(`{"sightings": "<[{"claim": "CLAIM"}]>"}`),
	"ContainerService/WatchContainers":            forAgents,
	"ControllerService/Destroy":                   forAdmins,
	"ControllerService/EnableHA":                  forAdmins,
	"ControllerService/GetController":             forReaders,
	"ControllerService/GetControllerConfig":       forReaders,
	"ControllerService/SetControllerConfig":       forAdmins,
	"DamageService/ReportDamage":                  forAgents,
	"BundleService/DeployBundle":                  forAdmins,
	"BundleService/ExportBundle":                  forReaders,
	"DeclarationService/Apply":                    forAdmins,
	"DoctorService/Diagnose":                      forReaders,
	"ErrandService/AnswerErrand":                  forAgentsButNot(ticket),
	"ErrandService/TakeErrand":                    forAgentsButNot(ticket),
	"HistoryService/ReadAuditLog":                 forReaders,
	"HistoryService/ReadStatusLog":                forReaders,
	"HostService/AddHost":                         forAdmins,
	"HostService/PrepareHost":                     forAdmins,
	"LogService/FollowLogs":                       forReaders,
	"LogService/ReadLogs":                         forReaders,
	"LogService/SendLogs":                         forAgents,
	"MachineService/AddLabelledMachines":          forAdmins,
	"MachineService/AddMachines":                  forAdmins,
	"MachineService/RemoveMachines":               forAdmins,
	"MachineService/RetryProvisioning":            forAdmins,
	"MachineService/SetLabel":                     forAdmins,
	"MachineService/Status":                       forReaders,
	"MachineService/WatchMachines":                forReaders,
	"MaintenanceService/EndMaintenance":           forAdmins,
	"MaintenanceService/StartMaintenance":         forAdmins,
	"ModelManagerService/AddModel":                forAdmins,
	"ModelManagerService/DestroyModel":            forAdmins,
	"ModelManagerService/GetModelDefaults":        forReaders,
	"ModelManagerService/ListModels":              forReaders,
	"ModelManagerService/SetModelDefaults":        forAdmins,
	"ModelService/GetConstraints":                 forReaders,
	"ModelService/GetModelConfig":                 forReaders,
	"ModelService/SetConstraints":                 forAdmins,
	"ModelService/SetModelConfig":                 forAdmins,
	"OperationService/CancelTasks":                forAdmins,
	"OperationService/GetOperation":               forReaders,
	"OperationService/GetTask":                    forReaders,
	"OperationService/ListActions":                forReaders,
	"OperationService/ListOperations":             forReaders,
	"OperationService/RunAction":                  forAdmins,
	"PluginService/ListPlugins":                   forReaders,
	"RelationService/Expose":                      forAdmins,
	"RelationService/GetRelationData":             forReaders,
	"RelationService/Integrate":                   forAdmins,
	"RelationService/RemoveRelation":              forAdmins,
	"RemoteService/Exec":                          forAdmins,
	"RemoteService/ExecWithInput":                 forAdmins,
	"RemoteService/Inspect":                       forAdmins,
	"SSHService/ChangeSSHKeys":                    forAdmins,
	"SSHService/GetSSHTarget":                     forReaders,
	"SSHService/ListSSHKeys":                      forReaders,
	"SSHService/SyncLogin":                        forAgents,
	"SSHService/Tunnel":                           forAdmins,
	"SecretService/AddSecret":                     forAdmins,
	"SecretService/GrantSecret":                   forAdmins,
	"SecretService/ListSecrets":                   forReaders,
	"SecretService/RemoveSecret":                  forAdmins,
	"SecretService/RevealSecret":                  forAdmins,
	"SecretService/UpdateSecret":                  forAdmins,
	"UnitService/BeginUnit":                       forOwnUnits(`{"unit": "UNIT", "incarnation": "other", "replaces": "INCARNATION"}`),
	"UnitService/CommitHook":                      forOwnUnits(`{"commit": "<{"unit": "UNIT", "incarnation": "INCARNATION", "number": 1000}>"}`),
	"UnitService/ConfirmLeader":                   forOwnUnits(`{"unit": "UNIT", "epoch": 1}`),
	"UnitService/FindUnitSecret":                  forOwnUnits(namedUnit),
	"UnitService/FinishUnit":                      forOwnUnits(namedUnit),
	"UnitService/GetCloudCredential":              forOwnUnits(namedUnit),
	"UnitService/GetUnitApplication":              forOwnUnits(namedUnit),
	"UnitService/GetUnitState":                    forOwnUnits(namedUnit),
	"UnitService/ListUnitSecrets":                 forOwnUnits(namedUnit),
	"UnitService/ReadUnitSecret":                  forOwnUnits(namedUnit),
	"UnitService/LogTask":                         forOwnUnits(`{"unit": "UNIT", "task": 2, "text": "hello"}`),
	"UnitService/StartTask":                       forOwnUnits(`{"unit": "UNIT", "incarnation": "INCARNATION", "task": 2, "attempt": "first"}`),
	"UnitService/ReportUnit":                      forOwnUnits(`{"report": "<{"unit": "UNIT", "incarnation": "INCARNATION", "number": {"hook": 1000, "sequence": 1}}>"}`),
	"UpgradeService/CheckCaughtUp":                forAgents,
	"UpgradeService/GetUpgrade":                   forReaders,
	"UpgradeService/ReportUpgradeFailure":         forAgents,
	"UpgradeService/UpgradeController":            forAdmins,
	"UpgradeService/UpgradeModel":                 forAdmins,
	"UserCertificateService/RenewUserCertificate": forReaders,
	"UserService/AddUser":                         forAdmins,
	"UserService/EnableUser":                      forAdmins,
	"UserService/ListUsers":                       forReaders,
	"UserService/Register":                        {audience: invitees},
	"UserService/RemoveUser":                      forAdmins,
	"UserService/ResetAdmin":                      {audience: controllers},
	"UserService/ResetUser":                       forAdmins,
}

// plainPaths has what is served outside the services. AGENT stands for the SHA-256 of musterd.
var plainPaths = map[string]method{
	"GET /backup":         forAdmins,
	"GET /binaries/AGENT": {audience: downloaders},
	"GET /health":         forAnybody,
	"GET /introspection/debug/pprof/goroutine": forAdmins,
	"GET /introspection/metrics":               forReaders,
	"GET /redirect-addresses":                  forAgents,
	"PUT /charms/AGENT":                        forAdmins,
	"PUT /plugins/AGENT":                       forAdmins,
	"PUT /uploads/AGENT":                       forAdmins,
}
