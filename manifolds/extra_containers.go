package manifolds

func init() {
	extraRows = append(extraRows, func(add func(name string, start startFunc, inputs ...string)) {
		// Every machine.
		add(containerProvisionerName, startContainerProvisioner, agentName, apiCallerName)
		// The leader.
		add(containerReaperName, startContainerReaper, isLeaderName, presenceName)
	})
}

const (
	containerProvisionerName = "container-provisioner"
	containerReaperName      = "container-reaper"
)
