package configcmd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/configinput"
	"github.com/muster-ha/muster/internal/core/config"
)

// arguments is a config command's line, less its flags.
type arguments struct {
	pairs config.Values
	// words are the arguments that set nothing: keys to read, and files.
	words []string
}

func parseArguments(args []string) (arguments, error) {
	parsed := arguments{pairs: config.Values{}}
	for _, arg := range args {
		key, value, isPair := configinput.CutPair(arg)
		_, repeated := parsed.pairs[key]
		switch {
		case key == "":
			return parsed, command.Usagef("an argument has no key; write key or key=value")
		case !isPair:
			parsed.words = append(parsed.words, arg)
		case repeated:
			return parsed, command.Usagef("key %q is given twice", key)
		default:
			parsed.pairs[key] = value
		}
	}
	return parsed, parsed.pairs.TranslateSeries()
}

// split separates the key to read, if any, from the files. A word that is a key is never
// a file, so that a read cannot turn into a change because of what the folder holds.
func (a arguments) split(changing bool, isKey func(string) bool) (key string, files []string, err error) {
	for _, word := range a.words {
		isAnyKey := isKey(word) || config.IsJujuKey(word) || word == config.DefaultSeriesKey
		switch {
		case !isAnyKey && namesFile(word):
			files = append(files, word)
		case key != "":
			return "", nil, command.Usagef("only one key can be read at a time; to set one, write key=value")
		default:
			key = word
		}
	}
	if key != "" && (changing || len(files) > 0) {
		return "", nil, command.Usagef("cannot read %q and change config at once; to set it, write %s=value", key, key)
	}
	return key, files, nil
}

func namesFile(word string) bool {
	if word == "-" || strings.Contains(word, "/") || slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(word)) {
		return true
	}
	info, err := os.Stat(word)
	return err == nil && info.Mode().IsRegular()
}
