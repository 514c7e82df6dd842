package store

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/core/domain"
)

// testdata has two files for each format. N.log is a log with every kind of
// command, as the release of that format wrote it. N.golden is what that release
// made of it: each entry's outcome and a hash of all rows after it, then the rows.
//
// Replicas of two releases apply one log, so a released pair is never written again.
var writeGolden = flag.Bool("write", false, "write the golden log of the present format first")

// loggedEntry is a line of a golden log.
type loggedEntry struct {
	Command json.RawMessage `json:"command,omitempty"`
	Members []domain.Member `json:"members,omitempty"`
}

func TestEachFormatsLogReplaysToItsKnownState(t *testing.T) {
	if *writeGolden {
		log := writeGoldenLog(t)
		f := emptyFixture(t)
		transcript, _ := replay(f, log)
		f.check(os.WriteFile(fmt.Sprintf("testdata/%d.log", Format), log, 0o644))
		f.check(os.WriteFile(fmt.Sprintf("testdata/%d.golden", Format), []byte(transcript), 0o644))
	}
	for format := 1; format <= Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			f := emptyFixture(t)
			got, accepted := replay(f, readFile(f, "testdata/%d.log", format))
			want := string(readFile(f, "testdata/%d.golden", format))
			if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
				t.Errorf("this build applies the log differently (-then +now):\n%s", diff)
			}
			for _, defined := range commands {
				if kind := defined.kind; defined.format <= format && !accepted[kind] {
					t.Errorf("the log has no %q that is carried out", kind)
				}
			}
		})
	}
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func readFile(f *fixture, pattern string, format int) []byte {
	f.Helper()
	content, err := os.ReadFile(fmt.Sprintf(pattern, format))
	f.check(err)
	return content
}

// replay applies a golden log, and returns the transcript with the kinds that were carried out.
func replay(f *fixture, log []byte) (string, map[Kind]bool) {
	f.Helper()
	var transcript strings.Builder
	accepted := map[Kind]bool{}
	for line := range bytes.Lines(log) {
		var entry loggedEntry
		f.check(json.Unmarshal(line, &entry))
		f.index++
		outcomes, err := f.Apply([]Entry{{Index: f.index, Term: 1, Command: entry.Command, Members: entry.Members}})
		f.check(err)
		envelope := Envelope{Kind: "(members)"}
		if entry.Command != nil {
			f.check(json.Unmarshal(entry.Command, &envelope))
		}
		accepted[envelope.Kind] = accepted[envelope.Kind] || outcomes[0].Refusal == nil
		outcome, err := json.Marshal(outcomes[0])
		f.check(err)
		sum := sha256.Sum256([]byte(f.rows()))
		fmt.Fprintf(&transcript, "%d %x %s %s\n", f.index, sum[:4], envelope.Kind, outcome)
	}
	return transcript.String() + "\n" + f.rows(), accepted
}

// rows returns every row of every table, one a line.
func (f *fixture) rows() string {
	f.Helper()
	var lines []string
	f.check(f.View(f.Context(), func(r Reader) error {
		tables, err := records[string](r, `SELECT json_quote(name) FROM sqlite_schema WHERE type = 'table'`)
		for _, table := range tables {
			f.check(r.each(func(rows *sql.Rows) error {
				columns, err := rows.Columns()
				f.check(err)
				values, line := make([]any, len(columns)), table
				for i := range values {
					values[i] = new(sql.RawBytes)
				}
				f.check(rows.Scan(values...))
				for _, value := range values {
					line += " | " + string(*value.(*sql.RawBytes))
				}
				lines = append(lines, line+"\n")
				return nil
			}, `SELECT * FROM "`+table+`"`))
		}
		return err
	}))
	slices.Sort(lines)
	return strings.Join(lines, "")
}
