package trust

func init() {
	listMethods(rows{
		"ControllerService/Destroy":             forAdmins,
		"ControllerService/EnableHA":            forAdmins,
		"ControllerService/GetController":       forReaders,
		"ControllerService/GetControllerConfig": forReaders,
		"ControllerService/SetControllerConfig": forAdmins,

		"DoctorService/Diagnose": forReaders,

		"PluginService/ListPlugins": forReaders,

		"UserCertificateService/RenewUserCertificate": forReaders,
	})
	listPaths(rows{
		"GET /backup":        forAdmins,
		"GET /health":        forAnybody,
		"PUT /plugins/AGENT": forAdmins,
	})
}
