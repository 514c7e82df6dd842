package trust

func init() {
	listMethods(rows{
		"AdoptionService/Adopt":        forAdmins,
		"AdoptionService/PlanAdoption": forAdmins,
		"AdoptionService/TakeBack":     forAdmins,
	})
}
