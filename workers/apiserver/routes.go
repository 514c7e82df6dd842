package apiserver

import (
	"net/http"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/recovery/backup"
	"github.com/muster-ha/muster/internal/recovery/redirect"
)

// routes lists every API method and plain HTTP path, and who may call it. Nobody
// can call what is not listed. table.go explains the audiences and the options.
func routes(s *services) table {
	t := table{}

	// Agents.
	t.method(v1.AgentServiceJoinProcedure, joiners)
	t.method(v1.AgentServiceAttachProcedure, formerAgents)
	t.method(v1.AgentServiceReportStartedProcedure, agents)
	t.method(v1.AgentServiceMarkDeadProcedure, agents)
	t.method(v1.AgentServiceReportRebootFailureProcedure, agents)
	t.method(v1.AgentServiceRenewProcedure, agents, renewal)
	t.method(v1.DamageServiceReportDamageProcedure, agents)
	t.method(v1.ErrandServiceTakeErrandProcedure, agents)
	t.method(v1.ErrandServiceAnswerErrandProcedure, agents)
	t.method(v1.ContainerServiceWatchContainersProcedure, agents)
	t.method(v1.ContainerServiceGetContainerJobProcedure, agents)
	// A host acts on what it has recorded, and could delete a container that a newer generation uses.
	t.method(v1.ContainerServiceRecordContainerEventProcedure, agents, fenced)
	t.method(v1.ContainerServiceGetContainerBootProcedure, agents)
	t.method(v1.ContainerServiceListContainerAttemptsProcedure, agents)
	t.method(v1.ContainerServiceSightContainersProcedure, agents)
	t.path(http.MethodGet, blobs.URLPath, downloaders, s.binaries.ServeDownload)
	t.path(http.MethodGet, redirect.URLPath, agents, s.backups.ServeRedirectAddresses)

	// Agents, about their units. None is fenced, since an agent would take that refusal for the
	// hook's fault. In a superseded cluster the service itself answers each as unavailable.
	t.method(v1.UnitServiceBeginUnitProcedure, agents)
	t.method(v1.UnitServiceReportUnitProcedure, agents, upTo(api.MaxUnitRequest))
	t.method(v1.UnitServiceCommitHookProcedure, agents, upTo(api.MaxUnitRequest))
	t.method(v1.UnitServiceStartTaskProcedure, agents)
	t.method(v1.UnitServiceLogTaskProcedure, agents)
	t.method(v1.UnitServiceFinishUnitProcedure, agents)
	t.method(v1.UnitServiceConfirmLeaderProcedure, agents)
	t.method(v1.UnitServiceGetUnitStateProcedure, agents)
	t.method(v1.UnitServiceGetUnitApplicationProcedure, agents)
	t.method(v1.UnitServiceGetCloudCredentialProcedure, agents)
	t.method(v1.UnitServiceFindUnitSecretProcedure, agents)
	t.method(v1.UnitServiceReadUnitSecretProcedure, agents)
	t.method(v1.UnitServiceListUnitSecretsProcedure, agents)

	// Machines.
	t.method(v1.MachineServiceStatusProcedure, modelReaders, stale)
	t.method(v1.MachineServiceWatchMachinesProcedure, modelReaders)
	t.method(v1.MachineServiceAddMachinesProcedure, modelWriters)
	t.method(v1.MachineServiceAddLabelledMachinesProcedure, modelWriters)
	t.method(v1.MachineServiceSetLabelProcedure, modelWriters)
	t.method(v1.MachineServiceRemoveMachinesProcedure, modelWriters)
	t.method(v1.MachineServiceRetryProvisioningProcedure, modelWriters)
	t.method(v1.MachineServicePlanRetryProvisioningProcedure, modelWriters)
	t.method(v1.DeclarationServiceApplyProcedure, modelWriters)
	t.method(v1.DeclarationServiceApplyFleetProcedure, modelWriters, upTo(api.MaxBundleRequest))
	t.method(v1.DeclarationServicePlanApplyProcedure, modelReaders, upTo(api.MaxBundleRequest))
	t.method(v1.DeclarationServiceExportFleetProcedure, modelReaders, verbatim)
	t.method(v1.HostServicePrepareHostProcedure, writers)
	t.method(v1.HostServiceAddHostProcedure, writers)
	t.method(v1.AdoptionServicePlanAdoptionProcedure, writers)
	t.method(v1.AdoptionServiceAdoptProcedure, writers)
	t.method(v1.AdoptionServiceTakeBackProcedure, writers)
	t.method(v1.RemoteServiceExecProcedure, modelWriters, verbatim)
	t.method(v1.RemoteServiceExecWithInputProcedure, modelWriters, upTo(api.MaxExecRequest), verbatim)
	// An engine report changes nothing.
	t.method(v1.RemoteServiceInspectProcedure, modelWriters, notFenced, verbatim)
	t.method(v1.SSHServiceGetSSHTargetProcedure, modelReaders, stale)
	t.method(v1.SSHServiceTunnelProcedure, modelWriters)
	t.method(v1.SSHServiceListSSHKeysProcedure, modelReaders, verbatim)
	t.method(v1.SSHServiceChangeSSHKeysProcedure, modelWriters)
	t.method(v1.SSHServiceSyncLoginProcedure, agents)

	// Operations.
	t.method(v1.OperationServiceListActionsProcedure, modelReaders, verbatim)
	t.method(v1.OperationServiceListOperationsProcedure, modelReaders, verbatim)
	t.method(v1.OperationServiceGetOperationProcedure, modelReaders, verbatim)
	t.method(v1.OperationServiceGetTaskProcedure, modelReaders, verbatim)
	t.method(v1.OperationServiceRunActionProcedure, modelWriters, upTo(api.MaxActionRequest))
	t.method(v1.OperationServiceCancelTasksProcedure, modelWriters)
	t.method(v1.OperationServiceStartRollingProcedure, modelWriters)
	t.method(v1.OperationServiceResumeOperationProcedure, modelWriters)

	// Locks and quarantine.
	t.method(v1.LockServiceLockMachinesProcedure, modelWriters)
	t.method(v1.LockServiceListLocksProcedure, readers, stale)
	t.method(v1.QuarantineServiceListQuarantinesProcedure, readers)
	t.method(v1.QuarantineServiceQuarantineNodesProcedure, writers)
	t.method(v1.QuarantineServiceUnquarantineNodesProcedure, writers)

	// Applications.
	t.method(v1.ApplicationServiceGetApplicationsProcedure, modelReaders, stale)
	t.method(v1.ApplicationServiceWatchApplicationsProcedure, modelReaders)
	t.method(v1.ApplicationServiceGetApplicationConfigProcedure, modelReaders, verbatim)
	t.method(v1.ApplicationServiceReadUnitLogProcedure, modelReaders, stale, verbatim)
	t.method(v1.ApplicationServiceDeployProcedure, modelWriters)
	t.method(v1.ApplicationServiceAddUnitsProcedure, modelWriters)
	t.method(v1.ApplicationServiceRemoveUnitsProcedure, modelWriters)
	t.method(v1.ApplicationServiceConfigureApplicationProcedure, modelWriters)
	t.method(v1.ApplicationServiceRefreshProcedure, modelWriters)
	t.method(v1.ApplicationServiceResolveProcedure, modelWriters)
	t.method(v1.BundleServiceDeployBundleProcedure, modelWriters, upTo(api.MaxBundleRequest),
		namedBy((*musterv1.DeployBundleRequest).GetDeclaration))
	t.method(v1.BundleServiceExportBundleProcedure, modelReaders, verbatim)
	t.path(http.MethodPut, agentapi.CharmPath, writersOfAnyModel, s.charms.ServeUpload)

	// Relations.
	t.method(v1.RelationServiceGetRelationDataProcedure, modelReaders, verbatim)
	t.method(v1.RelationServiceIntegrateProcedure, modelWriters)
	t.method(v1.RelationServiceRemoveRelationProcedure, modelWriters)
	t.method(v1.RelationServiceExposeProcedure, modelWriters)

	// Secrets.
	t.method(v1.SecretServiceListSecretsProcedure, modelReaders, verbatim)
	t.method(v1.SecretServiceRevealSecretProcedure, modelAdmins, verbatim)
	t.method(v1.SecretServiceAddSecretProcedure, modelWriters, upTo(api.MaxSecretRequest))
	t.method(v1.SecretServiceUpdateSecretProcedure, modelWriters, upTo(api.MaxSecretRequest))
	t.method(v1.SecretServiceRemoveSecretProcedure, modelWriters)
	t.method(v1.SecretServiceGrantSecretProcedure, modelWriters)

	// Models and their cloud.
	t.method(v1.ModelManagerServiceListModelsProcedure, allUsers)
	t.method(v1.ModelManagerServiceGetModelDefaultsProcedure, readers)
	t.method(v1.ModelManagerServiceAddModelProcedure, writers)
	t.method(v1.ModelManagerServiceDestroyModelProcedure, modelAdmins)
	t.method(v1.ModelManagerServiceSetModelDefaultsProcedure, writers)
	t.method(v1.ModelServiceGetModelConfigProcedure, modelReaders, verbatim)
	t.method(v1.ModelServiceGetConstraintsProcedure, modelReaders)
	t.method(v1.ModelServiceSetModelConfigProcedure, modelWriters)
	t.method(v1.ModelServiceSetConstraintsProcedure, modelWriters)
	t.method(v1.CloudServiceGetCloudProcedure, readers)
	t.method(v1.CloudServiceUpdateCloudProcedure, writers)
	t.method(v1.CloudServiceListSpacesProcedure, modelReaders)
	t.method(v1.CloudServiceReloadSpacesProcedure, writers)
	t.method(v1.CloudServiceUpdateCredentialProcedure, writers)
	t.method(v1.PluginServiceListPluginsProcedure, readers)
	t.path(http.MethodPut, agentapi.PluginPath, writers, s.plugins.ServeUpload)

	// Controllers.
	t.method(v1.ControllerServiceGetControllerProcedure, allUsers, stale)
	t.method(v1.ControllerServiceGetControllerConfigProcedure, readers)
	t.method(v1.ControllerServiceSetControllerConfigProcedure, writers)
	t.method(v1.ControllerServiceEnableHAProcedure, writers)
	t.method(v1.ControllerServiceDestroyProcedure, writers)
	t.method(v1.MaintenanceServiceStartMaintenanceProcedure, writers)
	t.method(v1.MaintenanceServiceEndMaintenanceProcedure, writers)
	t.method(v1.UpgradeServiceUpgradeControllerProcedure, writers)
	t.method(v1.UpgradeServiceUpgradeModelProcedure, modelWriters)
	t.method(v1.UpgradeServiceGetUpgradeProcedure, modelReaders)
	t.method(v1.UpgradeServiceReportUpgradeFailureProcedure, agents)
	t.method(v1.UpgradeServiceCheckCaughtUpProcedure, agents)
	t.path(http.MethodPut, agentapi.UploadPath, writers, s.binaries.ServeUpload)
	// A backup holds every key, so read access is not enough. It is how a superseded cluster's state is saved.
	t.path(http.MethodGet, backup.URLPath, writers, s.backups.ServeBackup, notFenced)

	// Users.
	t.method(v1.UserServiceListUsersProcedure, allUsers, checkedAgain)
	t.method(v1.UserServiceAddUserProcedure, writers, checkedAgain)
	t.method(v1.UserServiceResetUserProcedure, writers, checkedAgain)
	t.method(v1.UserServiceRemoveUserProcedure, writers, checkedAgain)
	t.method(v1.UserServiceEnableUserProcedure, writers, checkedAgain)
	t.method(v1.UserServiceChangeAccessProcedure, writers, checkedAgain)
	t.method(v1.UserServiceChangeModelAccessProcedure, modelAdmins, checkedAgain)
	t.method(v1.UserServiceRegisterProcedure, invitees)
	t.method(v1.UserServiceResetAdminProcedure, controllerAgents, checkedAgain, fenced)
	t.method(v1.UserCertificateServiceRenewUserCertificateProcedure, allUsers, renewal)

	// The CA.
	t.method(v1.AuthorityServiceRotateCAProcedure, writers)
	t.method(v1.AuthorityServiceGetRotationProcedure, readers)
	t.method(v1.AuthorityServiceReadmitMachineProcedure, writers)
	t.method(v1.AuthorityServiceConfirmMachineProcedure, agents)
	t.method(v1.AuthorityServiceConfirmUserProcedure, allUsers)

	// Logs and monitoring.
	t.method(v1.LogServiceSendLogsProcedure, agents)
	t.method(v1.LogServiceReadLogsProcedure, modelReaders, stale, verbatim)
	// A barrier for each call would put a follower's polling in raft's log.
	t.method(v1.LogServiceFollowLogsProcedure, modelReaders, local, namedBy(cursorsModel), verbatim)
	t.method(v1.HistoryServiceReadAuditLogProcedure, modelReaders, stale, modelOptional)
	t.method(v1.HistoryServiceReadStatusLogProcedure, modelReaders, stale)
	t.method(v1.DoctorServiceDiagnoseProcedure, readers, stale)
	t.method(v1.DoctorServiceDiagnoseQuicklyProcedure, allUsers, stale)
	t.method(v1.ChangeServiceWatchChangesProcedure, allUsers, followsAccess)
	t.path(http.MethodGet, agentapi.HealthPath, anybody, s.introspection.ServeHealth)
	t.path(http.MethodGet, api.MetricsPath, readers, s.introspection.ServeMetrics, local)
	t.path(http.MethodGet, api.ProfilesPath, writers, s.introspection.ServeProfile, local, query("debug", "gc", "seconds"))

	return t
}

// cursorsModel gives the model that a follower's cursor reads, as the request that began it would.
func cursorsModel(request *musterv1.FollowLogsRequest) *musterv1.ReadLogsRequest {
	return &musterv1.ReadLogsRequest{Model: string(api.ModelOfLogCursor(request.GetCursor()))}
}
