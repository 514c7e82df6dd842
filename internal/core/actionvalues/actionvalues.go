// Package actionvalues handles the nested values that are an action's parameters and results.
package actionvalues

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/juju/errors"
)

// MaxDepth bounds the parts of a dotted key.
const MaxDepth = 32

// Values is a JSON object. Its numbers are integers where they can be, so that none loses digits.
type Values = map[string]any

// JSON is the text of a JSON object, or "" for an empty one. It is how values are stored and sent.
type JSON string

// Encode returns the text of some values.
func Encode(values Values) (JSON, error) {
	if len(values) == 0 {
		return "", nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(values)
	return JSON(strings.TrimSpace(text.String())), err
}

// Decode never returns a nil map without an error.
func (j JSON) Decode() (Values, error) {
	if j == "" {
		return Values{}, nil
	}
	var values Values
	decoder := json.NewDecoder(strings.NewReader(string(j)))
	decoder.UseNumber()
	if err := decoder.Decode(&values); err != nil || values == nil || decoder.More() {
		return nil, errors.New("the values are not one JSON object")
	}
	_, err := withNumbers(values)
	return values, err
}

func withNumbers(value any) (_ any, err error) {
	switch value := value.(type) {
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole, nil
		}
		if large, err := strconv.ParseUint(value.String(), 10, 64); err == nil {
			return large, nil
		}
		number, err := value.Float64()
		if err != nil {
			return nil, errors.New("a number is out of range")
		}
		return number, nil
	case Values:
		for key, item := range value {
			if value[key], err = withNumbers(item); err != nil {
				return nil, err
			}
		}
	case []any:
		for i, item := range value {
			if value[i], err = withNumbers(item); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

var namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

// NameRule says what IsName accepts.
const NameRule = "lowercase letters, digits and hyphens, with no hyphen at either end"

// IsName reports whether Juju takes a word as the name of an action or of a result.
func IsName(word string) bool { return namePattern.MatchString(word) }

// Set stores a value under a key such as "a.b". It replaces whatever is in the way.
func Set(values Values, key string, value any) error {
	path := strings.Split(key, ".")
	if len(path) > MaxDepth {
		return errors.Errorf("key %.60q has more than %d parts", key, MaxDepth)
	}
	for _, part := range path[:len(path)-1] {
		inner, isMap := values[part].(Values)
		if !isMap {
			inner = Values{}
			values[part] = inner
		}
		values = inner
	}
	values[path[len(path)-1]] = value
	return nil
}

// Get returns the value under a key such as "a.b", or nil.
func Get(values Values, key string) any {
	var value any = values
	for part := range strings.SplitSeq(key, ".") {
		inner, _ := value.(Values)
		value = inner[part]
	}
	return value
}
