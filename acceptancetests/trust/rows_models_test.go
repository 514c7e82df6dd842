package trust

func init() {
	listMethods(rows{
		"CloudService/GetCloud":         forReaders,
		"CloudService/ListSpaces":       forReaders,
		"CloudService/ReloadSpaces":     forAdmins,
		"CloudService/UpdateCloud":      forAdmins,
		"CloudService/UpdateCredential": forAdmins,

		"ModelManagerService/AddModel":         forAdmins,
		"ModelManagerService/DestroyModel":     forAdmins,
		"ModelManagerService/GetModelDefaults": forReaders,
		"ModelManagerService/ListModels":       forReaders,
		"ModelManagerService/SetModelDefaults": forAdmins,

		"ModelService/GetConstraints": forReaders,
		"ModelService/GetModelConfig": forReaders,
		"ModelService/SetConstraints": forAdmins,
		"ModelService/SetModelConfig": forAdmins,
	})
}
