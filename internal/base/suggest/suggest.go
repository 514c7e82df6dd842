// Package suggest finds the word that someone probably meant to type.
package suggest

import (
	"fmt"
	"strings"
)

// maxWord bounds the work done for input that is no typing mistake.
const maxWord = 100

// Closest returns the known word nearest to word, if any is near enough to be
// a likely typo. Case is ignored, and of equally near words the first wins.
func Closest(word string, known []string) (string, bool) {
	if word == "" || len(word) > maxWord {
		return "", false
	}
	typed := fold(word)
	best, fewest := "", min(max(len(typed)/3, 1), 3)+1
	for _, candidate := range known {
		if edits := distance(typed, fold(candidate)); edits < fewest && edits < len(typed) {
			best, fewest = candidate, edits
		}
	}
	if best != "" {
		return best, true
	}
	return soleOverlap(string(typed), known)
}

// Hint returns `; did you mean "x"?` to end an error message, or "".
func Hint(word string, known []string) string {
	if meant, ok := Closest(word, known); ok {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}

func fold(word string) []rune {
	return []rune(strings.ReplaceAll(strings.ToLower(word), "_", "-"))
}

// soleOverlap catches a word cut short or spelled out, as "memory" for "mem".
func soleOverlap(typed string, known []string) (string, bool) {
	const shortest = 3
	found := ""
	for _, candidate := range known {
		folded := string(fold(candidate))
		if min(len(typed), len(folded)) < shortest {
			continue
		}
		if strings.HasPrefix(folded, typed) || strings.HasPrefix(typed, folded) || strings.HasSuffix(folded, "-"+typed) {
			if found != "" && found != candidate {
				return "", false
			}
			found = candidate
		}
	}
	return found, found != ""
}

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			substitute := last[j-1]
			if a[i-1] != b[j-1] {
				substitute++
			}
			row[j] = min(substitute, last[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}

// Alternatives is Hint, or else a list of all that is known.
func Alternatives(word string, known []string) string {
	if hint := Hint(word, known); hint != "" || len(known) == 0 {
		return hint
	}
	return "; choose from " + strings.Join(known, ", ")
}
