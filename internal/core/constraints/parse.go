package constraints

import (
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/suggest"
)

const (
	keyArch           = "arch"
	keyContainer      = "container"
	keyCores          = "cores"
	keyCPUPower       = "cpu-power"
	keyInstanceRole   = "instance-role"
	keyInstanceType   = "instance-type"
	keyMem            = "mem"
	keyRootDisk       = "root-disk"
	keyRootDiskSource = "root-disk-source"
	keyTags           = "tags"
	keySpaces         = "spaces"
	keyVirtType       = "virt-type"
	keyZones          = "zones"
	keyPublicIP       = "allocate-public-ip"
	keyImageID        = "image-id"

	aliasCores = "cpu-cores"
)

// canonicaliser checks a value that is not empty, and gives its one spelling.
type canonicaliser func(value string) (string, error)

type rule struct {
	key       string
	canonical canonicaliser
}

// grammar is in printing order.
var grammar = []rule{
	{keyArch, oneOf("amd64", "arm64", "ppc64el", "s390x", "riscv64")},
	{keyContainer, oneOf("lxd", "kvm", "none")},
	{keyCores, count},
	{keyCPUPower, count},
	{keyInstanceRole, verbatim},
	{keyInstanceType, verbatim},
	{keyMem, size},
	{keyRootDisk, size},
	{keyRootDiskSource, verbatim},
	{keyTags, list(checkName)},
	{keySpaces, list(CheckSpaceName)},
	{keyVirtType, verbatim},
	{keyZones, list(checkName)},
	{keyPublicIP, boolean},
	{keyImageID, verbatim},
}

// Parse reads constraints. Each argument holds any number of key=value terms,
// separated by spaces; a backslash escapes a space.
func Parse(terms ...string) (Value, error) {
	values := map[string]string{}
	for _, argument := range terms {
		if !utf8.ValidString(argument) {
			return Value{}, errors.Errorf("malformed constraint %q: it is not UTF-8", argument)
		}
		for _, term := range splitTerms(argument) {
			key, value, err := parseTerm(term)
			if err != nil {
				return Value{}, err
			}
			if _, repeated := values[key]; repeated {
				return Value{}, errors.Errorf("bad %q constraint: already set", key)
			}
			values[key] = value
		}
	}
	if values[keyPublicIP] == "" {
		delete(values, keyPublicIP)
	}
	return fromValues(values), nil
}

// splitTerms splits at white space, and resolves escaped spaces.
func splitTerms(text string) []string {
	var terms []string
	var term strings.Builder
	flush := func() {
		if term.Len() > 0 {
			terms = append(terms, term.String())
			term.Reset()
		}
	}
	for i := 0; i < len(text); i++ {
		switch {
		case strings.HasPrefix(text[i:], `\ `):
			term.WriteByte(' ')
			i++
		case strings.IndexByte(" \t\r\n", text[i]) >= 0:
			flush()
		default:
			term.WriteByte(text[i])
		}
	}
	flush()
	return terms
}

func parseTerm(term string) (key, value string, err error) {
	key, value, ok := strings.Cut(term, "=")
	if !ok || key == "" {
		return "", "", errors.Errorf("malformed constraint %q: want key=value", term)
	}
	if key == aliasCores {
		key = keyCores
	}
	at := slices.IndexFunc(grammar, func(r rule) bool { return r.key == key })
	if at < 0 {
		return "", "", errors.Errorf("unknown constraint %q%s", key, suggest.Hint(key, knownKeys()))
	}
	switch {
	case value == "":
	case strings.ContainsFunc(value, func(r rune) bool { return r == '\\' || !unicode.IsPrint(r) }):
		err = errors.Errorf("%q holds a backslash or a character that cannot be printed", value)
	case joinsTerms(value):
		err = errors.Errorf("%q holds another constraint; separate constraints with spaces", value)
	default:
		value, err = grammar[at].canonical(value)
	}
	if err != nil {
		return "", "", errors.Annotatef(err, "bad %q constraint", key)
	}
	return key, value, nil
}

func knownKeys() []string { return lists.Map(grammar, func(r rule) string { return r.key }) }

// joinsTerms catches "tags=a,mem=4G", which would ask for a tag "mem=4G".
func joinsTerms(value string) bool {
	return strings.Contains(value, "=") && slices.ContainsFunc(append(knownKeys(), aliasCores), func(key string) bool {
		return strings.Contains(value, ","+key+"=")
	})
}

func verbatim(value string) (string, error) { return value, nil }

func oneOf(choices ...string) canonicaliser {
	return func(value string) (string, error) {
		if !slices.Contains(choices, value) {
			return "", errors.Errorf("%q is not one of %s", value, strings.Join(choices, ", "))
		}
		return value, nil
	}
}

func boolean(value string) (string, error) {
	b, err := strconv.ParseBool(value)
	if err != nil {
		return "", errors.Errorf("%q is neither true nor false", value)
	}
	return strconv.FormatBool(b), nil
}

func count(value string) (string, error) {
	n, err := strconv.ParseUint(value, 10, 63)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return "", errors.Errorf("%q is too large", value)
	case err != nil:
		return "", errors.Errorf("%q is not a whole number of zero or more", value)
	case n == 0:
		return "", nil
	}
	return strconv.FormatUint(n, 10), nil
}

var sizePattern = regexp.MustCompile(`^(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:([mgtp])(?:i?b)?)?$`)

// size gives MiB, rounded up. It avoids floats, which would round large sizes down.
func size(value string) (string, error) {
	parts := sizePattern.FindStringSubmatch(strings.ToLower(value))
	if parts == nil {
		return "", errors.Errorf("%q is not a size such as 512M, 4G or 1.5T", value)
	}
	whole, fraction, _ := strings.Cut(parts[1], ".")
	mib, _ := new(big.Int).SetString(whole+fraction, 10)
	mib.Lsh(mib, uint(10*strings.Index("mgtp", parts[2]))) //nolint:gosec // The pattern admits only these units.
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(len(fraction))), nil)
	if _, rest := mib.DivMod(mib, scale, new(big.Int)); rest.Sign() > 0 {
		mib.Add(mib, big.NewInt(1))
	}
	// Providers multiply up to bytes, which must not overflow.
	const maxBits = 63 - 20
	switch {
	case mib.BitLen() > maxBits:
		return "", errors.Errorf("%q is too large", value)
	case mib.Sign() == 0:
		return "", nil
	}
	return mib.String() + "M", nil
}

func list(check func(name string) error) canonicaliser {
	return func(value string) (string, error) {
		var items []string
		excludes := map[string]bool{}
		for item := range strings.SplitSeq(value, ",") {
			name, excluded := strings.CutPrefix(item, "^")
			if name == "" {
				return "", errors.Errorf("%q has an empty name", value)
			}
			if err := check(name); err != nil {
				return "", err
			}
			if earlier, seen := excludes[name]; !seen {
				excludes[name] = excluded
				items = append(items, item)
			} else if earlier != excluded {
				return "", errors.Errorf("%q is both wanted and excluded", name)
			}
		}
		return strings.Join(items, ","), nil
	}
}

func checkName(name string) error {
	if strings.HasPrefix(name, "^") {
		return errors.Errorf("%q has more than one ^", "^"+name)
	}
	return nil
}

// Wider than Juju's rule, because spaces keep the names that their cloud gave them.
var spacePattern = regexp.MustCompile(`^\w(?:[\w .-]*[\w-])?$`)

// CheckSpaceName says why name cannot be a network space's.
func CheckSpaceName(name string) error {
	if !spacePattern.MatchString(name) {
		return errors.Errorf("%q is not a valid space name", name)
	}
	return nil
}
