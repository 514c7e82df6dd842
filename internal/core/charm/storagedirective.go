package charm

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	storageSize = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?[MGTPEZY](i?B)?$`)
	storagePool = regexp.MustCompile(`^[a-zA-Z][\w-]*$`)
)

// ParseStorageDirective reads Juju's pool,count,size, whose parts are optional and in any
// order. unused describes the pool and the size, which muster has no use for.
func ParseStorageDirective(directive string) (count int, unused []string, ok bool) {
	count, counted := 1, false
	for _, part := range strings.FieldsFunc(directive, func(r rune) bool { return r == ',' || r == ' ' }) {
		switch number, err := strconv.ParseInt(part, 10, 32); {
		case err == nil && number >= 0 && !counted:
			count, counted = int(number), true
		case storageSize.MatchString(part):
			unused = append(unused, "size "+part)
		case storagePool.MatchString(part):
			unused = append(unused, "pool "+part)
		default:
			return 0, nil, false
		}
	}
	return count, unused, true
}
