package version

import (
	"cmp"
	"io"
	"os"
	"regexp"
	"strconv"

	"github.com/juju/errors"
)

// Build is what a musterd says of itself.
type Build struct {
	Number string
	Format int
}

// ErrNoStamp means that a file is no build of muster.
var ErrNoStamp = errors.New("it carries no version of muster")

const (
	numberSyntax = `[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}(?:-[0-9A-Za-z.-]{1,64})?(?:\+[0-9A-Za-z.-]{1,64})?`
	// longestStamp is more than stampPattern can match.
	longestStamp = 256
)

var stampPattern = regexp.MustCompile(`muster-(?:(release|source):(` + numberSyntax + `)|format:([1-9][0-9]{0,5}));`)

// Read finds the stamps in a program, which may be for any architecture.
func Read(path string) (Build, error) {
	file, err := os.Open(path)
	if err != nil {
		return Build{}, err
	}
	defer func() { _ = file.Close() }()
	numbers, format := map[string]string{}, 0
	window := make([]byte, 1<<20)
	for offset, more := int64(0), true; more; offset += int64(len(window) - longestStamp) {
		n, err := file.ReadAt(window, offset)
		if more = err == nil; !more && !errors.Is(err, io.EOF) {
			return Build{}, err
		}
		for _, match := range stampPattern.FindAllSubmatch(window[:n], -1) {
			if len(match[1]) > 0 {
				numbers[string(match[1])] = string(match[2])
			} else {
				// A value that the linker has replaced stays in the file.
				format = max(format, formatOf(string(match[0])))
			}
		}
	}
	build := Build{Number: cmp.Or(numbers["release"], numbers["source"]), Format: format}
	if build.Number == "" || build.Format == 0 {
		return Build{}, errors.Annotate(ErrNoStamp, path)
	}
	return build, nil
}

func formatOf(stamp string) int {
	format, _ := strconv.Atoi(valueOf(stamp))
	return format
}
