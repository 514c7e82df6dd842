package trust

// method says who may call one API method or plain path.
type method struct {
	audience audience
	// aboutMachine0 is a JSON request in which an agent meddles with machine 0,
	// which is not its own. CLAIM, MEMBER and MODEL stand for that machine's,
	// and text in angle brackets is encoded as bytes.
	// An agent's method needs one, unless its request can name no machine.
	aboutMachine0  string
	namesNoMachine bool
}

var (
	forAnybody = method{audience: anybody}
	forJoiners = method{audience: joiners}
	forReaders = method{audience: readers}
	forAdmins  = method{audience: admins}
	// forAgents is a method that can only be about the caller's own machine.
	forAgents = method{audience: agents, namesNoMachine: true}
)

func forAgentsButNot(request string) method { return method{audience: agents, aboutMachine0: request} }

// rows is a part of the authorisation table. Each rows_*_test.go lists those of
// one subject.
type rows map[string]method

var methods, plainPaths = rows{}, rows{}

// listMethods adds methods of package muster.v1, named as "AgentService/Join".
func listMethods(more rows) { methods.add(more) }

// listPaths adds what is served outside the services, named as "GET /health".
// AGENT in a path stands for the SHA-256 of musterd.
func listPaths(more rows) { plainPaths.add(more) }

func (r rows) add(more rows) {
	for name, row := range more {
		if _, listed := r[name]; listed {
			panic(name + " is listed twice")
		}
		r[name] = row
	}
}
