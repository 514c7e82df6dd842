package trust

func init() {
	const ticket = `{"ticket": {"holder": "MEMBER", "id": "any"}}`
	listMethods(rows{
		"RemoteService/Exec":         forAdmins,
		"RemoteService/Inspect":      forAdmins,
		"ErrandService/TakeErrand":   forAgentsButNot(ticket),
		"ErrandService/AnswerErrand": forAgentsButNot(ticket),
		"SSHService/GetSSHTarget":    forReaders,
		"SSHService/Tunnel":          forAdmins,
		"SSHService/ListSSHKeys":     forReaders,
		"SSHService/ChangeSSHKeys":   forAdmins,
		"SSHService/SyncLogin":       forAgents,
	})
}
