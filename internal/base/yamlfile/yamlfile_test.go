package yamlfile_test

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/yamlfile"
)

func flat(text string) (map[string]string, error) {
	root, err := yamlfile.Parse("f.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return root.Flat()
}

func asUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEveryWayOfWritingAFileReadsAlike(t *testing.T) {
	const plain = "0: 22.10\nmode: 0644\nflag: no\nempty:\ntext: |\n  é😀\n  b\n"
	want := map[string]string{"0": "22.10", "mode": "0644", "flag": "no", "empty": "", "text": "é😀\nb\n"}
	for name, text := range map[string]string{
		"plain":            plain,
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"BOM":              "\ufeff" + plain,
		"UTF-16LE":         asUTF16(binary.LittleEndian, "\ufeff"+plain),
		"UTF-16BE":         asUTF16(binary.BigEndian, "\ufeff"+plain),
		"UTF-16 bare":      asUTF16(binary.LittleEndian, plain),
		"document markers": "# note\n---\n" + plain + "---\n# nothing more\n",
		"JSON":             `{"0": "22.10", "mode": "0644", "flag": "no", "empty": null, "text": "é😀\nb\n"}`,
		"merges":           "<<: [{0: &v 22.10, mode: x}, {0: y, flag: no}]\nmode: !!str 0644 # wins\nempty: ~\ntext: !!binary w6nwn5iACmIK\n",
	} {
		got, err := flat(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestFaultsGiveFileAndLineButNoValue(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for _, c := range []struct{ text, want string }{
		{"a: hunter2\nb: 1\na: 2", `f.yaml:3: key "a" is already set on line 1`},
		{"0: a\n\"0\": b", `f.yaml:2: key "0" is already set`},
		{"a: 1\n---\nb: hunter2", "f.yaml:2: a second YAML document"},
		{"a: 1\nb: *hunter2", "f.yaml:2: an alias names no anchor"},
		{"a: 1\nb: !hunter2", `f.yaml:2: "b" has a YAML tag`},
		{"a: !!int hunter2", `f.yaml:1: "a" has a YAML tag`},
		{"a: 1\nb: &hunter2", "f.yaml:2: an anchor has no value"},
		{"a: 1\nb: c: hunter2", "f.yaml:2: not valid YAML"},
		{"a:\n\tb: hunter2", "f.yaml:2: not valid YAML: indent with spaces"},
		{"```yaml\na: hunter2\n```", "f.yaml:1: not valid YAML: remove the Markdown fence"},
		{"a:\u00a0hunter2\nb: 1", "f.yaml:1: not valid YAML: replace the no-break space"},
		{"a: 1\nb: \xffhunter2", "f.yaml:2: not UTF-8"},
		{"a: 1\nb: \x1bhunter2", "f.yaml:2: holds a control character"},
		{"\xff\xfea", "f.yaml: damaged UTF-16"},
		{"a: [hunter2]", `f.yaml:1: "a" must be a single value`},
		{"{a:hunter2, a:hunter2}", `key "a..." is already set`},
		{"hunter2", "f.yaml:1: the document must be a mapping"},
		{"[a]: b", "a key must be text"},
		{"<<: hunter2", "<< needs a mapping"},
		{"a: &a [*a]", "refers to itself"},
		{bomb, "too large once its aliases are expanded"},
		{"a: &a " + strings.Repeat("x", 1<<17) + "\nb: [" + strings.Repeat("*a,", 100) + "]", "too large once"},
		{strings.Repeat("#", yamlfile.MaxSize+1), "f.yaml: larger than 2 MiB"},
	} {
		if _, err := flat(c.text); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestNodesKeepOrderAndPosition(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.yaml")
	if _, err := yamlfile.Read(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if err := os.WriteFile(path, []byte("zones: &z [b, a]\nagain: *z\ncount: 010\nwait: Yes\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	root, err := yamlfile.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	entries, err := root.Map()
	if err != nil || len(entries) != 4 || entries[0].Key != "zones" || entries[2].Value.Line() != 3 {
		t.Fatalf("got %v, %v", entries, err)
	}
	if got, err := entries[1].Value.Texts(); err != nil || strings.Join(got, ",") != "b,a" {
		t.Errorf("the alias is %q, %v", got, err)
	}
	if got, err := entries[2].Value.Int(); err != nil || got != 10 {
		t.Errorf("count is %d, %v", got, err)
	}
	if got, err := entries[3].Value.Bool(); err != nil || !got {
		t.Errorf("wait is %v, %v", got, err)
	}
	if _, err := entries[2].Value.Bool(); fmt.Sprint(err) != path+`:3: "count" must be true or false` {
		t.Errorf("count as a boolean gave %v", err)
	}
	if _, err := root.Fields("zones", "again", "counts", "wait"); fmt.Sprint(err) != path+`:3: unknown key "count"; did you mean "counts"?` {
		t.Errorf("an unknown key gave %v", err)
	}
}

func TestAnEmptyFileHasNoKeys(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "---\n", "\ufeff"} {
		if got, err := flat(text); err != nil || len(got) != 0 {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
}

func FuzzErrorsNameTheFile(f *testing.F) {
	f.Add("a: &a {b: 1}\n<<: *a\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := flat(text); err != nil && (!strings.HasPrefix(err.Error(), "f.yaml:") || strings.Contains(err.Error(), "\n")) {
			t.Errorf("%q gave %q", text, err)
		}
	})
}
