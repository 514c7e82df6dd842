package diagnosis

import "fmt"

// duplicates finds the machines for which a second agent is being refused.
func (e Evidence) duplicates() (findings []Finding) {
	for _, m := range e.Machines {
		if m.Duplicate == "" {
			continue
		}
		step := fmt.Sprintf("stop musterd for the copy at %s, and delete its data folder, which holds the machine's key", m.Duplicate)
		if m.Down {
			step = fmt.Sprintf("if the machine has moved to %s, restart musterd there; otherwise, %s", m.Duplicate, step)
		}
		findings = append(findings, Finding{Machines, Problem, m.name(), DuplicateNote(m.Duplicate), step})
	}
	return findings
}

// DuplicateNote says that a second agent, calling from an address, is being refused.
func DuplicateNote(address string) string {
	return fmt.Sprintf("a duplicate agent at %s is being refused; it runs from a copy of the machine's data folder", address)
}
