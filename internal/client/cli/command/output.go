package command

import (
	"bytes"
	stderrors "errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	// It writes what encoding/json does, and lets a large value stream itself.
	json "github.com/go-json-experiment/json/v1"
	"github.com/juju/errors"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/internal/base/termsafe"
)

// Formats maps the values of --format to the functions that write them.
type Formats[T any] map[string]func(io.Writer, T) error

// Output writes a command's result as --format and -o ask.
type Output[T any] struct {
	env     *Env
	formats Formats[T]
	format  string
	path    string
}

// OutputFlags gives a command --format and -o. The formats are those given,
// plus yaml and json unless they are among them.
func OutputFlags[T any](env *Env, cmd *cobra.Command, defaultFormat string, formats Formats[T]) *Output[T] {
	output := &Output[T]{env: env, format: defaultFormat, formats: Formats[T]{"yaml": YAML[T], "json": JSON[T]}}
	maps.Copy(output.formats, formats)
	names := slices.Sorted(maps.Keys(output.formats))
	cmd.Flags().Var(choiceFlag{&output.format, names}, "format", "the output format: "+strings.Join(names, ", "))
	cmd.Flags().StringVarP(&output.path, "output", "o", "", "write the output to this `file`")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	return output
}

// WithDocument adds yaml and json formats that write, in place of a result, the
// document that is made from it.
func WithDocument[T, Document any](document func(T) Document, formats Formats[T]) Formats[T] {
	formats["yaml"] = func(w io.Writer, result T) error { return YAML(w, document(result)) }
	formats["json"] = func(w io.Writer, result T) error { return JSON(w, document(result)) }
	return formats
}

// Path returns the file that -o names, or "".
func (o *Output[T]) Path() string { return o.path }

// Format returns the chosen format's name.
func (o *Output[T]) Format() string { return o.format }

// ToTerminal reports whether the output goes to a terminal.
func (o *Output[T]) ToTerminal() bool { return o.path == "" && IsTerminal(o.env.Stdout) }

// CheckWritable tries the file of -o, for a command whose result cannot be had
// again. It leaves the file as it was.
func (o *Output[T]) CheckWritable() error {
	if o.path == "" {
		return nil
	}
	info, err := os.Stat(o.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// This follows a link to a file that is yet to be made.
		var made *os.File
		if made, err = os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
			target, linkErr := filepath.EvalSymlinks(o.path)
			err = stderrors.Join(made.Close(), linkErr, os.Remove(target))
		}
	case err == nil && (info.Mode().IsRegular() || info.IsDir()):
		// Opening and closing a pipe would end its reader.
		var found *os.File
		if found, err = os.OpenFile(o.path, os.O_WRONLY, 0); err == nil {
			err = found.Close()
		}
	}
	return errors.Annotate(err, "--output")
}

// Write formats the result. It leaves the file of -o alone if that fails.
func (o *Output[T]) Write(result T) error {
	var text bytes.Buffer
	if err := o.formats[o.format](&text, result); err != nil {
		return err
	}
	if o.path != "" {
		// Config may hold a proxy's password.
		return os.WriteFile(o.path, text.Bytes(), 0o600)
	}
	_, err := text.WriteTo(o.env.Stdout)
	return err
}

type choiceFlag struct {
	value   *string
	choices []string
}

func (f choiceFlag) String() string { return *f.value }
func (f choiceFlag) Type() string   { return "name" }

func (f choiceFlag) Set(value string) error {
	if !slices.Contains(f.choices, value) {
		return errors.Errorf("want one of %s", strings.Join(f.choices, ", "))
	}
	*f.value = value
	return nil
}

// WriteLines writes each text on a line of its own, made safe for a terminal.
func WriteLines(w io.Writer, lines ...string) error {
	_, err := io.WriteString(w, strings.Join(append(termsafe.Lines(lines), ""), "\n"))
	return err
}

// YAML writes a value as a YAML document.
func YAML[T any](w io.Writer, value T) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return encoder.Close()
}

// JSON writes a value as one line of JSON, with every control character escaped.
func JSON[T any](w io.Writer, value T) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	if !slices.ContainsFunc(text.Bytes(), func(b byte) bool { return b > '~' }) {
		_, err := text.WriteTo(w)
		return err
	}
	// The encoder leaves these as they are, and they can occur only in strings.
	steersTerminal := func(r rune) bool { return r > '~' && unicode.In(r, unicode.Cc, unicode.Cf) }
	safe := make([]byte, 0, text.Len())
	for _, r := range text.String() {
		if !steersTerminal(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	_, err := w.Write(safe)
	return err
}
