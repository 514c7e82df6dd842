package store

// commands is every command that the log may carry. Each line gives:
//
//   - its kind, which names it in the log, and never changes once released;
//   - the format that brought it. The leader refuses it until the state has that format;
//   - what the audit log shows when a user sends it (see audit_actions.go), or nil
//     for a command that only the cluster sends.
var commands = []definition{
	// The cluster as a whole.
	define[Initialise]("initialise", 1, nil),
	define[Destroy]("destroy", 1, Destroy.audit),
	define[StartGeneration]("regenerate", 1, nil),
	define[Audit]("audit", 1, Audit.audit),

	// Controllers.
	define[EnableHA]("enable-ha", 1, EnableHA.audit),
	define[Enlist]("enlist", 1, nil),
	define[NoteControllers]("note-controllers", 1, nil),
	define[OrderReplacement]("order-replacement", 1, nil),
	define[SettleReplacement]("settle-replacement", 1, nil),
	define[StartMaintenance]("start-maintenance", 1, StartMaintenance.audit),
	define[AdvanceMaintenance]("advance-maintenance", 1, nil),
	define[EndMaintenance]("end-maintenance", 1, EndMaintenance.audit),
	define[ReportDamage]("report-damage", 2, nil),
	define[ReapController]("reap-controller", 1, nil),

	// Models and config.
	define[AddModel]("add-model", 1, AddModel.audit),
	define[DestroyModel]("destroy-model", 1, DestroyModel.audit),
	define[ReapModel]("reap-model", 1, nil),
	define[SetControllerConfig]("set-controller-config", 1, SetControllerConfig.audit),
	define[SetModelDefaults]("set-model-defaults", 1, SetModelDefaults.audit),
	define[SetModelConfig]("set-model-config", 1, SetModelConfig.audit),
	define[SetConstraints]("set-constraints", 1, SetConstraints.audit),

	// Clouds.
	define[SetSpaces]("set-spaces", 1, SetSpaces.audit),
	define[SetCredential]("set-credential", 1, SetCredential.audit),
	define[UpdateCloud]("update-cloud", 2, UpdateCloud.audit),
	define[AddPlugin]("add-plugin", 1, AddPlugin.audit),

	// Adding and removing machines.
	define[AddMachines]("add-machines", 1, AddMachines.audit),
	define[AddLabelledMachines]("add-labelled-machines", 2, AddLabelledMachines.audit),
	define[SetLabel]("set-label", 2, SetLabel.audit),
	define[AddHost]("add-host", 1, AddHost.audit),
	define[AdoptInstance]("adopt-instance", 1, AdoptInstance.audit),
	define[TakeBack]("take-back", 1, TakeBack.audit),
	define[Declare]("declare", 1, Declare.audit),
	define[RetryProvisioning]("retry-provisioning", 1, RetryProvisioning.audit),
	define[RemoveMachines]("remove-machines", 1, RemoveMachines.audit),
	define[ReapMachines]("reap-machines", 1, nil),
	define[GiveUpContainers]("give-up-containers", 1, nil),

	// Locks and quarantine.
	define[LockMachines]("lock-machines", 2, LockMachines.audit),
	define[RecordLockMark]("record-lock-mark", 2, nil),
	define[NoteLocked]("note-locked", 2, nil),
	define[QuarantineNodes]("quarantine-nodes", 2, QuarantineNodes.audit),
	define[UnquarantineNodes]("unquarantine-nodes", 2, UnquarantineNodes.audit),
	define[NoteNodes]("note-nodes", 2, nil),

	// Attempts and their instances.
	define[Progress]("progress", 1, nil),
	define[RecordInstanceStates]("sight", 1, nil),
	define[Identify]("identify", 1, nil),
	define[NoteKept]("note-kept", 2, nil),
	define[RecordLostAttempt]("record-lost-attempt", 2, nil),

	// What agents report.
	define[Join]("join", 1, nil),
	define[ReportStarted]("report-started", 1, nil),
	define[ReportHostKeys]("report-host-keys", 1, nil),
	define[MarkDead]("mark-dead", 1, nil),

	// Applications and their units.
	define[Deploy]("deploy", 2, Deploy.audit),
	define[DeployBundle]("deploy-bundle", 2, DeployBundle.audit),
	define[AddUnits]("add-units", 2, AddUnits.audit),
	define[Configure]("configure", 2, Configure.audit),
	define[RefreshApplication]("refresh-application", 2, RefreshApplication.audit),
	define[AdvanceRefresh]("advance-refresh", 2, nil),
	define[StopRefresh]("stop-refresh", 2, nil),
	define[Resolve]("resolve", 2, Resolve.audit),
	define[MoveLead]("move-lead", 2, nil),
	define[RemoveUnits]("remove-units", 2, RemoveUnits.audit),
	define[ReapUnits]("reap-units", 2, nil),

	// Relations.
	define[Integrate]("integrate", 2, Integrate.audit),
	define[RemoveRelation]("remove-relation", 2, RemoveRelation.audit),
	define[ReapRelations]("reap-relations", 2, nil),
	define[Expose]("expose", 2, Expose.audit),

	// What agents report of their units.
	define[BeginUnit]("begin-unit", 2, nil),
	define[ReportUnit]("report-unit", 2, nil),
	define[CommitHook]("commit-hook", 2, nil),
	define[FinishUnit]("finish-unit", 2, nil),

	// Operations and their tasks.
	define[RunAction]("run-action", 2, RunAction.audit),
	define[CancelTasks]("cancel-tasks", 2, CancelTasks.audit),
	define[StartTask]("start-task", 2, nil),
	define[LogTask]("log-task", 2, nil),
	define[StartRolling]("start-rolling", 2, StartRolling.audit),
	define[AutoPowerCycle]("auto-power-cycle", 2, AutoPowerCycle.audit),
	define[ResumeOperation]("resume-operation", 2, ResumeOperation.audit),
	define[BeginTasks]("begin-tasks", 2, nil),
	define[AdvanceTask]("advance-task", 2, nil),

	// Users' secrets. A charm's change with its hook's commit.
	define[AddSecret]("add-secret", 2, AddSecret.audit),
	define[UpdateSecret]("update-secret", 2, UpdateSecret.audit),
	define[RemoveSecret]("remove-secret", 2, RemoveSecret.audit),
	define[GrantSecret]("grant-secret", 2, GrantSecret.audit),

	// Users and their SSH keys.
	define[AddUser]("add-user", 1, AddUser.audit),
	define[ResetUser]("reset-user", 1, ResetUser.audit),
	define[RescueAdmin]("rescue-admin", 1, RescueAdmin.audit),
	define[RegisterUser]("register-user", 1, RegisterUser.audit),
	define[EnableUser]("enable-user", 2, EnableUser.audit),
	define[RemoveUser]("remove-user", 1, RemoveUser.audit),
	define[ChangeAccess]("change-access", 2, ChangeAccess.audit),
	define[ChangeModelAccess]("change-model-access", 2, ChangeModelAccess.audit),
	define[NoteCredentialGiven]("note-credential-given", 2, nil),
	define[ChangeSSHKeys]("change-ssh-keys", 1, ChangeSSHKeys.audit),

	// The CA.
	define[RotateCA]("rotate-ca", 2, RotateCA.audit),
	define[AdvanceRotation]("advance-rotation", 2, nil),
	define[ConfirmAuthority]("confirm-authority", 2, nil),
	define[RecordKey]("record-key", 2, nil),

	// Upgrades.
	define[OrderUpgrade]("order-upgrade", 1, OrderUpgrade.audit),
	define[AdvanceUpgrade]("advance-upgrade", 1, nil),
	define[FinishUpgrade]("finish-upgrade", 1, nil),
	define[OrderModelUpgrade]("order-model-upgrade", 1, OrderModelUpgrade.audit),
	define[ReportUpgradeFailure]("report-upgrade-failure", 1, nil),
	define[PruneBinaries]("prune-binaries", 1, nil),
}
