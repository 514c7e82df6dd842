package secrettext_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/secrettext"
)

func TestParse(t *testing.T) {
	for _, test := range []struct{ file, args, want string }{
		{args: "key=a=b== empty= blob#base64=/wA=", want: `map["blob#base64":"/wA=" "empty":"" "key":"a=b=="]`},
		{file: "\ufeff a\r\n", args: "key#file=in", want: `map["key":"\ufeff a\r\n"]`},
		{file: "\ufeffpin: 0123\r\nflag: no\r\nkey: old\r\n", args: "--file key=new", want: `map["flag":"no" "key":"new" "pin":"0123"]`},
		{file: `{"key": "\ud83d\ude00"}`, args: "--file", want: `map["key":"😀"]`},
		{file: "one#base64: >\n  aHVu\n  dGVy\ntwo: !!binary /wA=\n", args: "--file", want: `map["one":"hunter" "two#base64":"/wA="]`},
		{args: "hunter2", want: `number 1: it has no "="`},
		{args: "key=1 Hunter2==", want: "number 2: the key is not valid"},
		{args: "key=1 key#base64=MQ==", want: `key "key" is given twice`},
		{args: "key#base64=hunter2!", want: "not base64"},
		{file: "key: 1\nHunter2: x\n", args: "--file", want: "in:2: the key is not valid"},
		{file: "key:\n", args: "--file", want: "in:1: the value must be text"},
		{file: "key: [hunter2]\n", args: "--file", want: "in:1: the value must be text"},
		{file: "key: *hunter2\n", args: "--file", want: "in"},
		{file: "hunter2\n", args: "--file", want: "in:1"},
		{file: "key#file: path\n", args: "--file", want: "only in an argument"},
		{file: "# nothing\n", args: "--file", want: "has no keys"},
		{file: strings.Repeat("x", 1_000_001), args: "key#file=in", want: "larger than 1000000 bytes"},
	} {
		args, path := strings.Fields(test.args), ""
		if args[0] == "--file" {
			args, path = args[1:], "in"
		}
		content, err := secrettext.Parse(args, path, func(string) ([]byte, error) { return []byte(test.file), nil })
		got := fmt.Sprintf("%q", secrettext.Show(content))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) || strings.Contains(got, "unter2") {
			t.Errorf("%s with %.60q: got %s; want %s", test.args, test.file, got, test.want)
		}
	}
}
