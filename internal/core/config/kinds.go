package config

import (
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/plugins"
)

// valueKind is one sort of value that keys may take.
type valueKind[T any] struct {
	setting plugins.SettingType
	// parse returns the value and its normal spelling.
	parse func(text string) (T, string, error)
}

func (k valueKind[T]) check(text string) (string, error) {
	_, normal, err := k.parse(text)
	return normal, err
}

// textKind is a string that normalise checks, unless it is blank.
func textKind(normalise func(string) (string, error)) valueKind[string] {
	return valueKind[string]{plugins.SettingString, func(text string) (string, string, error) {
		if strings.TrimSpace(text) == "" {
			return "", "", nil
		}
		normal, err := normalise(text)
		return normal, normal, err
	}}
}

var boolean = valueKind[bool]{plugins.SettingBool, func(text string) (bool, string, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, "true", nil
	case "false", "no", "off":
		return false, "false", nil
	}
	return false, "", errors.Errorf("%q is neither true nor false", text)
}}

func integer(least, most int) valueKind[int] {
	return valueKind[int]{plugins.SettingInt, func(text string) (int, string, error) {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return 0, "", errors.Errorf("%q is not a whole number", text)
		}
		if err != nil || n < least || n > most {
			return 0, "", errors.Errorf("%q is not from %d to %d", text, least, most)
		}
		return n, strconv.Itoa(n), nil
	}}
}

var port = valueKind[uint16]{plugins.SettingInt, func(text string) (uint16, string, error) {
	n, normal, err := integer(1, math.MaxUint16).parse(text)
	return uint16(n), normal, err //nolint:gosec // The range was just checked.
}}

func duration(least, most time.Duration) valueKind[time.Duration] {
	return valueKind[time.Duration]{plugins.SettingDuration, func(text string) (time.Duration, string, error) {
		text = strings.TrimSpace(text)
		d, err := time.ParseDuration(text)
		switch {
		case err != nil:
			return 0, "", errors.Errorf("%q is not a duration such as 30s, 45m or 2h", text)
		case d < least:
			return 0, "", errors.Errorf("%s is less than %s", text, least)
		case d > most:
			return 0, "", errors.Errorf("%s is more than %s", text, most)
		}
		return d, text, nil
	}}
}

const mebibyte = 1 << 20

var sizePattern = regexp.MustCompile(`^(\d{1,9})(?:([MG])(?:I?B)?)?$`)

// size gives bytes, from 1 MiB up. A bare number is of MiB, as in constraints.
func size(most int64) valueKind[int64] {
	return valueKind[int64]{plugins.SettingString, func(text string) (int64, string, error) {
		parts := sizePattern.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
		if parts == nil {
			return 0, "", errors.Errorf("%q is not a size such as 20M or 1G", text)
		}
		mebibytes, _ := strconv.ParseInt(parts[1], 10, 64)
		if parts[2] == "G" {
			mebibytes <<= 10
		}
		if mebibytes < 1 || mebibytes > most/mebibyte {
			return 0, "", errors.Errorf("%q is not from 1M to %dM", text, most/mebibyte)
		}
		return mebibytes * mebibyte, fmt.Sprintf("%dM", mebibytes), nil
	}}
}

// orNever also accepts "never", as zero.
func orNever(kind valueKind[time.Duration]) valueKind[time.Duration] {
	const never = "never"
	return valueKind[time.Duration]{kind.setting, func(text string) (time.Duration, string, error) {
		if strings.EqualFold(strings.TrimSpace(text), never) {
			return 0, never, nil
		}
		d, normal, err := kind.parse(text)
		if err != nil {
			return 0, "", fmt.Errorf("%w; %q turns it off", err, never)
		}
		return d, normal, nil
	}}
}

// orSeconds also accepts a bare number of seconds.
func orSeconds(kind valueKind[time.Duration]) valueKind[time.Duration] {
	return valueKind[time.Duration]{kind.setting, func(text string) (time.Duration, string, error) {
		text = strings.TrimSpace(text)
		if _, err := strconv.Atoi(text); err == nil {
			text += "s"
		}
		return kind.parse(text)
	}}
}

var base = valueKind[plugins.Base]{plugins.SettingString, func(text string) (plugins.Base, string, error) {
	parsed, err := constraints.ParseBase(strings.TrimSpace(text))
	return parsed, constraints.FormatBase(parsed), err
}}

var space = textKind(func(text string) (string, error) {
	text = strings.TrimSpace(text)
	return text, constraints.CheckSpaceName(text)
})

// logging is stored as it was written, and read in a form that every agent understands.
var logging = valueKind[string]{plugins.SettingString, func(text string) (string, string, error) {
	text = strings.TrimSpace(text)
	_, err := ParseLogging(text)
	return withoutForeignTerms(text), text, err
}}

var cloudInit = textKind(func(text string) (string, error) {
	_, err := ParseCloudInit(text)
	return text, err
})

var (
	proxyURL = textKind(func(text string) (string, error) {
		text = strings.TrimSpace(text)
		if !strings.Contains(text, "://") {
			text = "http://" + text
		}
		return text, checkURL(text, "http://proxy.example:3128", "http", "https", "socks5", "socks5h", "ftp")
	})
	mirrorURL = textKind(func(text string) (string, error) {
		text = strings.TrimSpace(text)
		return text, checkURL(text, "http://mirror.example/ubuntu", "http", "https", "ftp")
	})
)

// checkURL never quotes the URL, nor url.Parse's error, for fear of a password.
func checkURL(text, example string, schemes ...string) error {
	// apt.conf and /etc/environment have no way to escape these.
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("\"'\\`#$", r) }) {
		return errors.New("spaces, quotes, backslashes, # and $ must be percent-encoded in the URL, as must anything but ASCII")
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" {
		return errors.Errorf("not a URL such as %s", example)
	}
	if !slices.Contains(schemes, parsed.Scheme) {
		return errors.Errorf("the URL's scheme must be one of %s", strings.Join(schemes, ", "))
	}
	return nil
}

var hostPattern = regexp.MustCompile(`^[\w.*:/\[\]-]+$`)

var hostList = textKind(func(text string) (string, error) {
	hosts := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for i, host := range hosts {
		if !hostPattern.MatchString(host) {
			return "", errors.Errorf("entry %d is not a host name, an address or a CIDR", i+1)
		}
	}
	return strings.Join(hosts, ","), nil
})

var authorizedKeys = valueKind[[]string]{plugins.SettingString, func(text string) ([]string, string, error) {
	if strings.Contains(text, "PRIVATE KEY-----") {
		return nil, "", errors.New("this is a private key; give the public one, from the .pub file")
	}
	var keys []string
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") || slices.Contains(keys, line) {
			continue
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil || !isOneLine(line) {
			return nil, "", errors.Errorf("line %d is not an SSH public key", i+1)
		}
		keys = append(keys, line)
	}
	return keys, strings.Join(keys, "\n"), nil
}}

func isOneLine(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return r != '\t' && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp)
	})
}

func providerEntry(setting plugins.Setting) entry {
	checkType := func(text string) (string, error) { return text, nil }
	switch setting.Type {
	case plugins.SettingBool:
		checkType = boolean.check
	case plugins.SettingInt:
		checkType = integer(math.MinInt, math.MaxInt).check
	case plugins.SettingDuration:
		checkType = duration(0, math.MaxInt64).check
	case plugins.SettingString:
	}
	return entry{
		Key: Key{Name: setting.Key, Type: setting.Type, Default: setting.Default, Help: setting.Help},
		check: func(text string) (string, error) {
			if text == setting.Default {
				return text, nil
			}
			normal, err := checkType(text)
			if err == nil && len(setting.Choices) > 0 && !slices.Contains(setting.Choices, normal) {
				return "", errors.Errorf("%q is not one of %s%s", text, strings.Join(setting.Choices, ", "), suggest.Hint(text, setting.Choices))
			}
			return normal, err
		},
	}
}
