// Package termsafe makes text from a cloud or a machine safe to show on a
// terminal, by turning whatever could steer the terminal into a visible escape.
//
// Backslashes are left alone, so escaping twice changes nothing more.
package termsafe

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as a single line, with every control character escaped.
func Line(s string) string { return escape(s, "") }

// Lines applies Line to each text. It never returns nil, which JSON would write as null.
func Lines(texts []string) []string {
	safe := make([]string, len(texts))
	for i, text := range texts {
		safe[i] = Line(text)
	}
	return safe
}

// Text is Line, but keeps newlines and tabs.
func Text(s string) string { return escape(s, "\n\t") }

func escape(s, keep string) string {
	if plainASCII := !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }); plainASCII {
		return s
	}
	var out strings.Builder
	out.Grow(len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case !steers(r) || strings.ContainsRune(keep, r):
			out.WriteString(s[:size])
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\r':
			out.WriteString(`\r`)
		case r == '\t':
			out.WriteString(`\t`)
		case r < utf8.RuneSelf:
			fmt.Fprintf(&out, `\x%02x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
		s = s[size:]
	}
	return out.String()
}

func steers(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
