package trust

func init() {
	listMethods(rows{
		"DeclarationService/Apply": forAdmins,

		"HostService/AddHost":     forAdmins,
		"HostService/PrepareHost": forAdmins,

		"MachineService/AddMachines":       forAdmins,
		"MachineService/RemoveMachines":    forAdmins,
		"MachineService/RetryProvisioning": forAdmins,
		"MachineService/Status":            forReaders,
		"MachineService/WatchMachines":     forReaders,
	})
}
