// Package yamlfile reads the YAML that people write. Every such file goes
// through here, so that all of them forgive and refuse the same things.
//
// Line endings, byte order marks, UTF-16, comments, anchors and merge keys make
// no difference to the result. Scalars keep their spelling: 22.10 is "22.10".
// Errors start with the file and line, and never quote a value, which may be a
// secret.
package yamlfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/juju/errors"
	"go.yaml.in/yaml/v3"
)

// MaxSize is the largest file accepted, in bytes. Whoever reads a stream for
// Parse need read only one byte more.
const MaxSize = 2 << 20

// Read parses the file at path, which holds one document.
func Read(path string) (Node, error) {
	data, err := readFile(path)
	if err != nil {
		return Node{}, err
	}
	return Parse(path, data)
}

// ReadAll parses the documents in the file at path, and leaves out the empty
// ones. A file that has no other gives one null.
func ReadAll(path string) ([]Node, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return parse(&expander{file: path}, data, true)
}

// ReadText returns a file's text, unparsed. It is the same whichever encoding and line ends the file has.
func ReadText(path string) (string, error) {
	data, err := readFile(path)
	if err != nil {
		return "", err
	}
	if len(data) > MaxSize {
		return "", errors.Errorf("%s: larger than %d MiB", path, MaxSize>>20)
	}
	data, err = decodeText(path, data)
	return string(data), err
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

// Parse reads one document, which errors call name. An empty one is null.
func Parse(name string, data []byte) (Node, error) {
	return parseOne(&expander{file: name}, data)
}

// ParseLastKeyWins is Parse for text that is meant for a program which lets a
// key be repeated, and takes its last value.
func ParseLastKeyWins(name string, data []byte) (Node, error) {
	return parseOne(&expander{file: name, lastKeyWins: true}, data)
}

func parseOne(e *expander, data []byte) (Node, error) {
	documents, err := parse(e, data, false)
	if err != nil {
		return Node{}, err
	}
	return documents[0], nil
}

// parse returns at least one document. The expander's limits are for all of them together.
func parse(e *expander, data []byte, severalAllowed bool) ([]Node, error) {
	if len(data) > MaxSize {
		return nil, errors.Errorf("%s: larger than %d MiB", e.file, MaxSize>>20)
	}
	text, err := decodeText(e.file, data)
	if err != nil {
		return nil, err
	}
	var documents []Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(e.file, text, err)
		}
		// A stray "---" makes an empty document, which is no ambiguity.
		if len(document.Content) == 0 || (Node{raw: document.Content[0]}).IsNull() {
			continue
		}
		if len(documents) > 0 && !severalAllowed {
			return nil, errorAt(e.file, document.Line, "a second YAML document starts here; only one is allowed")
		}
		root, err := e.copy(document.Content[0], 0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, Node{file: e.file, raw: root})
	}
	if len(documents) == 0 {
		return []Node{{file: e.file}}, nil
	}
	return documents, nil
}

// decodeText returns UTF-8 with plain newlines and no byte order mark.
func decodeText(name string, data []byte) ([]byte, error) {
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		runes := utf16.Decode(units)
		if len(data)%2 != 0 || !slices.Equal(utf16.Encode(runes), units) {
			return nil, errors.Errorf("%s: damaged UTF-16 text", name)
		}
		data = []byte(string(runes))
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) {
			return nil, errorAt(name, number, "not UTF-8 or UTF-16 text")
		}
		if bytes.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			return nil, errorAt(name, number, "holds a control character")
		}
	}
	return data, nil
}

// utf16Order goes by the byte order mark, or else by a first ASCII character.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

var (
	libraryError  = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

func syntaxError(name string, text []byte, err error) error {
	parts := libraryError.FindStringSubmatch(err.Error())
	if parts == nil {
		return errors.Errorf("%s: not valid YAML", name)
	}
	// The library leaves out the number of the first line.
	line, problem := 1, parts[2]
	if n, err := strconv.Atoi(parts[1]); err == nil {
		line = n
	}
	// The library quotes the alias, which may be a password that starts with *.
	if anchor := unknownAnchor.FindStringSubmatch(problem); anchor != nil {
		before, _, _ := bytes.Cut(text, []byte("*"+anchor[1]))
		return errorAt(name, 1+bytes.Count(before, []byte("\n")), "an alias names no anchor; quote a value that starts with *")
	}
	// The library often notices a mistake a line after it was made.
	lines := strings.Split(string(text), "\n")
	for at := min(line, len(lines)); at >= max(line-1, 1); at-- {
		if mistake := commonMistake(lines[at-1]); mistake != "" {
			line, problem = at, mistake
			break
		}
	}
	return errorAt(name, line, "not valid YAML: %s", problem)
}

func commonMistake(line string) string {
	line = strings.TrimLeft(line, " ")
	switch {
	case strings.HasPrefix(line, "\t"):
		return "indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence"
	case strings.HasPrefix(line, "\u00a0") || strings.Contains(line, ":\u00a0"):
		return "replace the no-break space with an ordinary one"
	}
	return ""
}

func errorAt(file string, line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", file, max(line, 1), fmt.Errorf(format, args...))
}
