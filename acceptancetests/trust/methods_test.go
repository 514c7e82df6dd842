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
	forUsers   = method{audience: users}

	forModelReaders = method{audience: modelReaders}
	forModelWriters = method{audience: modelWriters}
	forModelAdmins  = method{audience: modelAdmins}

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
	"AgentService/ReportRebootFailure":            forAgents,
	"AgentService/Renew":                          forAgentsButNot(`{"member": "MEMBER"}`),
	"AgentService/ReportStarted":                  forAgents,
	"ApplicationService/AddUnits":                 forModelWriters,
	"ApplicationService/ConfigureApplication":     forModelWriters,
	"ApplicationService/Deploy":                   forModelWriters,
	"ApplicationService/GetApplicationConfig":     forModelReaders,
	"ApplicationService/GetApplications":          forModelReaders,
	"ApplicationService/ReadUnitLog":              forModelReaders,
	"ApplicationService/Refresh":                  forModelWriters,
	"ApplicationService/RemoveUnits":              forModelWriters,
	"ApplicationService/Resolve":                  forModelWriters,
	"ApplicationService/WatchApplications":        forModelReaders,
	"AuthorityService/ConfirmMachine":             forAgents,
	"AuthorityService/ConfirmUser":                forUsers,
	"AuthorityService/GetRotation":                forReaders,
	"AuthorityService/ReadmitMachine":             forAdmins,
	"AuthorityService/RotateCA":                   forAdmins,
	"ChangeService/WatchChanges":                  forUsers,
	"CloudService/GetCloud":                       forReaders,
	"CloudService/ListSpaces":                     forModelReaders,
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
	"ControllerService/GetController":             forUsers,
	"ControllerService/GetControllerConfig":       forReaders,
	"ControllerService/SetControllerConfig":       forAdmins,
	"DamageService/ReportDamage":                  forAgents,
	"BundleService/DeployBundle":                  forModelWriters,
	"BundleService/ExportBundle":                  forModelReaders,
	"DeclarationService/Apply":                    forModelWriters,
	"DeclarationService/ApplyFleet":               forModelWriters,
	"DeclarationService/ExportFleet":              forModelReaders,
	"DeclarationService/PlanApply":                forModelReaders,
	"DoctorService/Diagnose":                      forReaders,
	"DoctorService/DiagnoseQuickly":               forUsers,
	"ErrandService/AnswerErrand":                  forAgentsButNot(ticket),
	"ErrandService/TakeErrand":                    forAgentsButNot(ticket),
	"HistoryService/ReadAuditLog":                 forModelReaders,
	"HistoryService/ReadStatusLog":                forModelReaders,
	"HostService/AddHost":                         forAdmins,
	"HostService/PrepareHost":                     forAdmins,
	"LockService/ListLocks":                       forReaders,
	"LockService/LockMachines":                    forModelWriters,
	"LogService/FollowLogs":                       forModelReaders,
	"LogService/ReadLogs":                         forModelReaders,
	"LogService/SendLogs":                         forAgents,
	"MachineService/AddLabelledMachines":          forModelWriters,
	"MachineService/AddMachines":                  forModelWriters,
	"MachineService/PlanRetryProvisioning":        forModelWriters,
	"MachineService/RemoveMachines":               forModelWriters,
	"MachineService/RetryProvisioning":            forModelWriters,
	"MachineService/SetLabel":                     forModelWriters,
	"MachineService/Status":                       forModelReaders,
	"MachineService/WatchMachines":                forModelReaders,
	"MaintenanceService/EndMaintenance":           forAdmins,
	"MaintenanceService/StartMaintenance":         forAdmins,
	"ModelManagerService/AddModel":                forAdmins,
	"ModelManagerService/DestroyModel":            forModelAdmins,
	"ModelManagerService/GetModelDefaults":        forReaders,
	"ModelManagerService/ListModels":              forUsers,
	"ModelManagerService/SetModelDefaults":        forAdmins,
	"ModelService/GetConstraints":                 forModelReaders,
	"ModelService/GetModelConfig":                 forModelReaders,
	"ModelService/SetConstraints":                 forModelWriters,
	"ModelService/SetModelConfig":                 forModelWriters,
	"OperationService/CancelTasks":                forModelWriters,
	"OperationService/GetOperation":               forModelReaders,
	"OperationService/GetTask":                    forModelReaders,
	"OperationService/ListActions":                forModelReaders,
	"OperationService/ListOperations":             forModelReaders,
	"OperationService/ResumeOperation":            forModelWriters,
	"OperationService/RunAction":                  forModelWriters,
	"OperationService/StartRolling":               forModelWriters,
	"PluginService/ListPlugins":                   forReaders,
	"QuarantineService/ListQuarantines":           forReaders,
	"QuarantineService/QuarantineNodes":           forAdmins,
	"QuarantineService/UnquarantineNodes":         forAdmins,
	"RelationService/Expose":                      forModelWriters,
	"RelationService/GetRelationData":             forModelReaders,
	"RelationService/Integrate":                   forModelWriters,
	"RelationService/RemoveRelation":              forModelWriters,
	"RemoteService/Exec":                          forModelWriters,
	"RemoteService/ExecWithInput":                 forModelWriters,
	"RemoteService/Inspect":                       forModelWriters,
	"SSHService/ChangeSSHKeys":                    forModelWriters,
	"SSHService/GetSSHTarget":                     forModelReaders,
	"SSHService/ListSSHKeys":                      forModelReaders,
	"SSHService/SyncLogin":                        forAgents,
	"SSHService/Tunnel":                           forModelWriters,
	"SecretService/AddSecret":                     forModelWriters,
	"SecretService/GrantSecret":                   forModelWriters,
	"SecretService/ListSecrets":                   forModelReaders,
	"SecretService/RemoveSecret":                  forModelWriters,
	"SecretService/RevealSecret":                  forModelAdmins,
	"SecretService/UpdateSecret":                  forModelWriters,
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
	"UpgradeService/GetUpgrade":                   forModelReaders,
	"UpgradeService/ReportUpgradeFailure":         forAgents,
	"UpgradeService/UpgradeController":            forAdmins,
	"UpgradeService/UpgradeModel":                 forModelWriters,
	"UserCertificateService/RenewUserCertificate": forUsers,
	"UserService/AddUser":                         forAdmins,
	"UserService/ChangeAccess":                    forAdmins,
	"UserService/ChangeModelAccess":               forModelAdmins,
	"UserService/EnableUser":                      forAdmins,
	"UserService/ListUsers":                       forUsers,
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
	"PUT /charms/AGENT":                        {audience: writersOfAnyModel},
	"PUT /plugins/AGENT":                       forAdmins,
	"PUT /uploads/AGENT":                       forAdmins,
}
