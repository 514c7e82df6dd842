package termsafe_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/muster-ha/muster/internal/base/termsafe"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ in, line, text string }{
		{`nœud 日本 C:\x`, `nœud 日本 C:\x`, `nœud 日本 C:\x`},
		{"a\n\tb\r", `a\n\tb\r`, "a\n\tb" + `\r`},
		{"\x1b[2J\x00\x7f", `\x1b[2J\x00\x7f`, `\x1b[2J\x00\x7f`},
		{"\u009b\u202e\u2066\u2028", `\u009b\u202e\u2066\u2028`, `\u009b\u202e\u2066\u2028`},
		{"\x9b\xff\ufffd", `\x9b\xff` + "\ufffd", `\x9b\xff` + "\ufffd"},
	} {
		if got := termsafe.Line(c.in); got != c.line {
			t.Errorf("Line(%q) = %q, want %q", c.in, got, c.line)
		}
		if got := termsafe.Text(c.in); got != c.text {
			t.Errorf("Text(%q) = %q, want %q", c.in, got, c.text)
		}
	}
}

func FuzzLineLeavesNoControlCharacter(f *testing.F) {
	f.Add("\x1b]0;title\a\xc2\xc2\x9b")
	f.Fuzz(func(t *testing.T, in string) {
		got := termsafe.Line(in)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) || termsafe.Line(got) != got {
			t.Errorf("Line(%q) = %q", in, got)
		}
	})
}
