package minihost

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// unit is what a node reads of a systemd service.
type unit struct {
	execStart        []string
	execStopPost     []string
	environment      []string
	workingDirectory string
}

func parseUnit(text string) (unit, error) {
	var u unit
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		key, value, _ := strings.Cut(line, "=")
		value = strings.ReplaceAll(strings.TrimSpace(value), "%%", "%")
		var assignments []string
		var err error
		switch strings.TrimSpace(key) {
		case "ExecStart":
			u.execStart, err = splitWords(strings.ReplaceAll(value, "$$", "$"))
		case "ExecStopPost":
			u.execStopPost, err = splitWords(strings.ReplaceAll(value, "$$", "$"))
		case "Environment":
			assignments, err = splitWords(value)
		case "EnvironmentFile":
			assignments, err = readEnvironmentFile(value)
		case "WorkingDirectory":
			u.workingDirectory = value
		}
		if err != nil {
			return unit{}, fmt.Errorf("%s: %w", key, err)
		}
		u.environment = append(u.environment, assignments...)
	}
	if len(u.execStart) == 0 {
		return unit{}, errors.New("no ExecStart")
	}
	return u, nil
}

// readEnvironmentFile takes a path that may start with "-", for optional.
func readEnvironmentFile(path string) ([]string, error) {
	path, optional := strings.CutPrefix(path, "-")
	text, err := os.ReadFile(path)
	if err != nil && !optional {
		return nil, err
	}
	var assignments []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		words, err := splitWords(line)
		if err != nil {
			return nil, err
		}
		assignments = append(assignments, strings.Join(words, " "))
	}
	return assignments, nil
}

// splitWords splits on blanks, with systemd's quotes and C escapes and no expansion.
func splitWords(text string) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	inWord := false
	for text != "" {
		c, rest := text[0], text[1:]
		blank := quote == 0 && (c == ' ' || c == '\t')
		switch {
		case blank && inWord:
			words, word = append(words, string(word)), nil
		case blank:
		case c == '\\' && rest != "" && strings.ContainsRune(`"' `, rune(rest[0])):
			word, rest = append(word, rest[0]), rest[1:]
		case c == '\\':
			value, multibyte, tail, err := strconv.UnquoteChar(text, 0)
			if err != nil {
				return nil, errors.New("invalid escape")
			}
			if rest = tail; multibyte {
				word = append(word, string(value)...)
			} else {
				word = append(word, byte(value))
			}
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			word = append(word, c)
		}
		text, inWord = rest, !blank
	}
	if quote != 0 {
		return nil, errors.New("unbalanced quotes")
	}
	if inWord {
		words = append(words, string(word))
	}
	return words, nil
}
