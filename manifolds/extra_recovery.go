package manifolds

const (
	redirectName = "redirect"
	recallName   = "recall"
)

func init() {
	extraRows = append(extraRows, func(add func(name string, start startFunc, inputs ...string)) {
		add(redirectName, startRedirect, agentName, apiCallerName)
		add(recallName, startRecall, agentName, isLeaderName, presenceName)
	})
}
