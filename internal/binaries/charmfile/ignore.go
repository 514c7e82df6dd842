package charmfile

import (
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/juju/errors"
)

const ignoreFile = ".jujuignore"

// ignoreRule is one line of an ignore file.
type ignoreRule struct {
	// parts are patterns for a path's names, or "**" for any number of names.
	parts             []string
	keep, foldersOnly bool
}

// ignoreRules say what Pack leaves out. The last rule that matches decides.
type ignoreRules []ignoreRule

func readIgnoreRules(root *os.Root) (rules ignoreRules, _ error) {
	for _, line := range []string{".git", ".svn", ".hg", ".bzr", ".tox", "/build/", ignoreFile} {
		rules = append(rules, parseIgnoreRule(line))
	}
	data, err := root.ReadFile(ignoreFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if strings.ContainsRune(string(data), 0) {
		return nil, errors.Errorf("%s is not UTF-8 text; save it as UTF-8", ignoreFile)
	}
	for number, line := range strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if strings.HasSuffix(line, `\`) {
			// It escaped a space.
			line += " "
		}
		if _, err := path.Match(line, ""); err != nil {
			return nil, errors.Errorf("%s:%d: %.80q is not a pattern", ignoreFile, number+1, line)
		}
		rules = append(rules, parseIgnoreRule(line))
	}
	return rules, nil
}

// parseIgnoreRule reads git's syntax as Juju does: only a leading slash ties a pattern to the top.
func parseIgnoreRule(line string) (rule ignoreRule) {
	line, rule.keep = strings.CutPrefix(line, "!")
	line, rule.foldersOnly = strings.CutSuffix(line, "/")
	line, atTop := strings.CutPrefix(line, "/")
	if !atTop {
		line = "**/" + line
	}
	if strings.HasSuffix(line, "/**") {
		// This matches what is in a folder, and not the folder.
		line += "/*"
	}
	rule.parts = strings.Split(strings.ReplaceAll(line, "[!", "[^"), "/")
	return rule
}

func (rules ignoreRules) match(name string, isFolder bool) (ignored bool) {
	names := strings.Split(name, "/")
	for _, rule := range rules {
		if (isFolder || !rule.foldersOnly) && matchParts(rule.parts, names) {
			ignored = !rule.keep
		}
	}
	return ignored
}

func matchParts(parts, names []string) bool {
	switch {
	case len(parts) == 0 || len(names) == 0:
		return len(parts) == len(names)
	case parts[0] == "**":
		return matchParts(parts[1:], names) || matchParts(parts, names[1:])
	}
	matched, _ := path.Match(parts[0], names[0])
	return matched && matchParts(parts[1:], names[1:])
}
