package configinput

import (
	stderrors "errors"
	"maps"
	"os"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/config"
)

func TestPairsOverrideFilesAndErrorsNameTheLine(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := stderrors.Join(
		os.WriteFile("one.yaml", []byte("a: file\nb: first\nc: 22.10\n"), 0o600),
		os.WriteFile("x=y.yaml", []byte("# exported\nb: {value: second, source: model}\n"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	input, err := FromArgs([]string{"a=<root>=DEBUG", "one.yaml", "./x=y.yaml"})
	if want := (config.Values{"a": "<root>=DEBUG", "b": "second", "c": "22.10"}); err != nil || !maps.Equal(input.Values, want) {
		t.Fatalf("got %v, %v; want %v", input.Values, err, want)
	}
	for message, added := range map[string]string{
		"bad value for c: no":                " (c is set at one.yaml:3)",
		`unknown key "b"; did you mean "c"?`: " (b is set at ./x=y.yaml:2)",
		`unknown key "a"; did you mean "c"?`: "",
		"no quorum":                          "",
	} {
		if got := input.Locate(errors.New(message)).Error(); got != message+added {
			t.Errorf("got %q; want %q", got, message+added)
		}
	}
}
