package store

import (
	"errors"
	"unsafe"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// asEncodingJSON keeps every rule of encoding/json but its checking of the whole
// text before it decodes any.
var asEncodingJSON = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// unmarshal reads what encoding/json wrote, in half the time. Decoding records
// is the largest cost of both reads and commands.
func unmarshal(encoded []byte, into any) error {
	return jsonv2.Unmarshal(encoded, into, asEncodingJSON)
}

// longList is where decoding is worth a second core.
const longList = 1000

func unmarshalAll[T any](records []string, into []T) error {
	if len(records) < longList {
		return unmarshalEach(records, into)
	}
	half := len(records) / 2
	second := make(chan error, 1)
	go func() { second <- unmarshalEach(records[half:], into[half:]) }()
	return errors.Join(unmarshalEach(records[:half], into[:half]), <-second)
}

func unmarshalEach[T any](records []string, into []T) error {
	for i, record := range records {
		// unmarshal only reads it, so it needs no copy.
		if err := unmarshal(unsafe.Slice(unsafe.StringData(record), len(record)), &into[i]); err != nil {
			return err
		}
	}
	return nil
}
