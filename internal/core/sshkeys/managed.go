package sshkeys

import (
	"slices"
	"strings"
)

// marker ends each line of an authorized_keys file that is muster's. Since the
// file itself says which they are, an agent needs no memory of what a first
// boot installed.
const marker = " muster:managed"

// Mark returns a key's line as muster puts it in an authorized_keys file.
func Mark(line string) string { return strings.TrimSuffix(strings.TrimSpace(line), marker) + marker }

// Merge returns an authorized_keys file in which muster's lines are those
// wanted. Every other line stays as it is.
func Merge(file string, wanted []string) string {
	var missing []string
	for _, line := range wanted {
		if line = Mark(line); !slices.Contains(missing, line) {
			missing = append(missing, line)
		}
	}
	var merged strings.Builder
	for line := range strings.Lines(file) {
		// A line that was commented out has become its editor's.
		if text := strings.TrimSpace(line); strings.HasSuffix(text, marker) && !strings.HasPrefix(text, "#") {
			i := slices.Index(missing, text)
			if i < 0 {
				continue
			}
			missing = slices.Delete(missing, i, i+1)
		}
		merged.WriteString(line)
	}
	for _, line := range missing {
		if merged.Len() > 0 && !strings.HasSuffix(merged.String(), "\n") {
			merged.WriteByte('\n')
		}
		merged.WriteString(line + "\n")
	}
	return merged.String()
}
