package manifolds

const undertakerName = "undertaker"

func init() {
	extraRows = append(extraRows, func(add func(name string, start startFunc, inputs ...string)) {
		add(undertakerName, startUndertaker, isLeaderName)
	})
}
