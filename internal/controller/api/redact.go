package api

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster-ha/muster/internal/core/config"
)

// RedactURLs hides the secret parts of every URL in a message, in place and at any depth.
func RedactURLs(message proto.Message) {
	_ = protorange.Range(message.ProtoReflect(), func(at protopath.Values) error {
		last := at.Index(-1)
		text, _ := last.Value.Interface().(string)
		redacted := config.RedactURLs(text)
		if redacted == text {
			return nil
		}
		switch parent, value := at.Index(-2).Value, protoreflect.ValueOfString(redacted); last.Step.Kind() {
		case protopath.ListIndexStep:
			parent.List().Set(last.Step.ListIndex(), value)
		case protopath.MapIndexStep:
			parent.Map().Set(last.Step.MapIndex(), value)
		default:
			parent.Message().Set(last.Step.FieldDescriptor(), value)
		}
		return nil
	})
}
