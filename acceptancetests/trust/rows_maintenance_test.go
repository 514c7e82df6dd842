package trust

func init() {
	listMethods(rows{"MaintenanceService/StartMaintenance": forAdmins, "MaintenanceService/EndMaintenance": forAdmins})
}
