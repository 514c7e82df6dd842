package api

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster-ha/muster/internal/core/config"
)

// RedactURLs hides the secret parts of every URL in a message, in place and at any depth.
func RedactURLs(message proto.Message) { redactMessage(message.ProtoReflect()) }

func redactMessage(message protoreflect.Message) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.IsList():
			for list, i := value.List(), 0; i < list.Len(); i++ {
				if redacted, changed := redactValue(field, list.Get(i)); changed {
					list.Set(i, redacted)
				}
			}
		case field.IsMap():
			value.Map().Range(func(key protoreflect.MapKey, element protoreflect.Value) bool {
				if redacted, changed := redactValue(field.MapValue(), element); changed {
					value.Map().Set(key, redacted)
				}
				return true
			})
		default:
			if redacted, changed := redactValue(field, value); changed {
				message.Set(field, redacted)
			}
		}
		return true
	})
}

// redactValue returns the replacement for a string that needs one, and changes a message in place.
func redactValue(field protoreflect.FieldDescriptor, value protoreflect.Value) (_ protoreflect.Value, changed bool) {
	if field.Kind() == protoreflect.StringKind {
		redacted := config.RedactURLs(value.String())
		return protoreflect.ValueOfString(redacted), redacted != value.String()
	}
	if field.Kind() == protoreflect.MessageKind {
		redactMessage(value.Message())
	}
	return value, false
}
