package harness

// MAASDir is the folder to give a simulator that the test runs in its own
// process, so that the sandbox finds its nodes and ends their processes.
func (s *Sandbox) MAASDir() string { return s.path(maasDir) }
