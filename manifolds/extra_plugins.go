package manifolds

func init() {
	extraRows = append(extraRows, func(add func(name string, start startFunc, inputs ...string)) {
		// Controllers.
		add(binarySharerName, startBinarySharer, agentName, replicaName)
	})
}

const binarySharerName = "binary-sharer"
