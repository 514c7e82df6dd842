package trust

func init() {
	listMethods(rows{
		"UpgradeService/CheckCaughtUp":        forAgents,
		"UpgradeService/GetUpgrade":           forReaders,
		"UpgradeService/ReportUpgradeFailure": forAgents,
		"UpgradeService/UpgradeController":    forAdmins,
		"UpgradeService/UpgradeModel":         forAdmins,
	})
	listPaths(rows{"PUT /uploads/AGENT": forAdmins})
}
