// Package storedjson reads and writes the JSON that muster stores: commands,
// records, seeds, backups' manifests and the client's files.
//
// It follows the rules of encoding/json, with one addition. The provider SDK's
// types are never encoded as they are, since the SDK may rename and add fields.
// Each is converted to a type of this package, whose tags fix the stored form.
package storedjson

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// asEncodingJSON keeps every rule of encoding/json but its checking of the whole
// text before it decodes any, which would double the time.
var asEncodingJSON = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

var options = withConversions(
	convert(baseOf, base.sdk),
	convert(instanceOf, instance.sdk),
	convert(interfaceOf, networkInterface.sdk),
	convert(markOf, mark.sdk),
	convert(candidateOf, candidate.sdk),
	convert(cloudOf, cloud.sdk),
	convert(credentialOf, credential.sdk),
	convert(descriptionOf, description.sdk),
	convert(spaceOf, space.sdk),
)

// Marshal returns a value's stored form.
func Marshal(value any) ([]byte, error) { return jsonv2.Marshal(value, options) }

// MarshalIndent is Marshal for a file that people may open.
func MarshalIndent(value any) ([]byte, error) {
	return jsonv2.Marshal(value, options, jsontext.WithIndent("  "))
}

// Unmarshal reads a stored form.
func Unmarshal(encoded []byte, into any) error { return jsonv2.Unmarshal(encoded, into, options) }

// conversion stores one of the SDK's types as one of this package's.
type conversion struct {
	marshal   *jsonv2.Marshalers
	unmarshal *jsonv2.Unmarshalers
}

func convert[SDK, Stored any](toStored func(SDK) Stored, toSDK func(Stored) SDK) conversion {
	return conversion{
		marshal: jsonv2.MarshalToFunc(func(encoder *jsontext.Encoder, value *SDK) error {
			stored := toStored(*value)
			return jsonv2.MarshalEncode(encoder, &stored)
		}),
		unmarshal: jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, value *SDK) error {
			var stored Stored
			err := jsonv2.UnmarshalDecode(decoder, &stored)
			*value = toSDK(stored)
			return err
		}),
	}
}

func withConversions(conversions ...conversion) jsonv2.Options {
	var marshalers []*jsonv2.Marshalers
	var unmarshalers []*jsonv2.Unmarshalers
	for _, c := range conversions {
		marshalers, unmarshalers = append(marshalers, c.marshal), append(unmarshalers, c.unmarshal)
	}
	return jsonv2.JoinOptions(asEncodingJSON,
		jsonv2.WithMarshalers(jsonv2.JoinMarshalers(marshalers...)), jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(unmarshalers...)))
}
