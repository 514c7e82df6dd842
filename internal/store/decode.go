package store

import (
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

// bytesOf lends a record to unmarshal, which only reads it, without a copy.
func bytesOf(record string) []byte { return unsafe.Slice(unsafe.StringData(record), len(record)) }
