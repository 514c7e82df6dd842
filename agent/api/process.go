package api

import "net/http"

// The headers that carry an [AgentProcess].
const (
	headerAgentRun     = "Muster-Agent-Run"
	headerAgentFolder  = "Muster-Agent-Folder"
	headerAgentRefused = "Muster-Agent-Refused"

	maxRunLength = 64
)

// Folder says whether an agent's data folder is where an agent first ran in it.
// It is empty if the agent cannot tell.
type Folder string

// The kinds of folder.
const (
	OriginalFolder Folder = "original"
	// CopiedFolder has been copied, or moved to another disk or host.
	CopiedFolder Folder = "copy"
)

// AgentProcess tells apart the agents that hold one machine's certificate, as
// when a copy of its data folder has been started. Release 0.1.0 sends none of it.
type AgentProcess struct {
	// Run is random, and new each time the agent starts.
	Run    string `json:"run"`
	Folder Folder `json:"folder,omitempty"`
	// Refused means that the agent was refused as a duplicate, and has not attached since.
	Refused bool `json:"refused,omitempty"`
}

// AgentProcessOf returns what a request says of the agent that sent it.
func AgentProcessOf(header http.Header) AgentProcess {
	run := header.Get(headerAgentRun)
	process := AgentProcess{Run: run[:min(len(run), maxRunLength)], Refused: header.Get(headerAgentRefused) != ""}
	if folder := Folder(header.Get(headerAgentFolder)); folder == OriginalFolder || folder == CopiedFolder {
		process.Folder = folder
	}
	return process
}

// withProcess returns a transport that names the agent in each request.
func withProcess(next http.RoundTripper, current func() AgentProcess) http.RoundTripper {
	if current == nil {
		return next
	}
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		process := current()
		request = request.Clone(request.Context())
		request.Header.Set(headerAgentRun, process.Run)
		request.Header.Set(headerAgentFolder, string(process.Folder))
		if process.Refused {
			request.Header.Set(headerAgentRefused, "true")
		}
		return next.RoundTrip(request)
	})
}
