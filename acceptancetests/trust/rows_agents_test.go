package trust

func init() {
	listMethods(rows{
		"AgentService/Join":          forJoiners,
		"AgentService/Attach":        {audience: formerAgents, namesNoMachine: true},
		"AgentService/ReportStarted": forAgents,
		"AgentService/MarkDead":      forAgents,
		"AgentService/Renew":         forAgentsButNot(`{"member": "MEMBER"}`),

		"DamageService/ReportDamage": forAgents,

		"ContainerService/GetContainerBoot":      forAgentsButNot(`{"claim": "CLAIM"}`),
		"ContainerService/GetContainerJob":       forAgentsButNot(`{"container": "0/lxd/0"}`),
		"ContainerService/ListContainerAttempts": forAgents,
		"ContainerService/RecordContainerEvent":  forAgentsButNot(`{"event": "<{"kind": "removed", "machine": {"model": "MODEL", "id": "0/lxd/0"}}>"}`),
		"ContainerService/SightContainers":       forAgentsButNot(`{"sightings": "<[{"claim": "CLAIM"}]>"}`),
		"ContainerService/WatchContainers":       forAgents,
	})
	listPaths(rows{
		"GET /binaries/AGENT":     {audience: downloaders},
		"GET /redirect-addresses": forAgents,
	})
}
