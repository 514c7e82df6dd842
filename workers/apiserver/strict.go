package apiserver

import (
	"maps"
	"net/url"
	"slices"

	"connectrpc.com/connect"
	"github.com/juju/errors"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/core/domain"
)

// A user's request is refused if any part of it is not understood: the part that
// is dropped could be the one that made it safe, such as a misspelt "dryRun".
// Agents' requests may have unknown fields, because during an upgrade an agent
// can be newer than the controller that it calls.

// strictCodecs replaces each of Connect's codecs, which all ignore unknown fields.
func strictCodecs() connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithCodec(codec{"json", protojson.MarshalOptions{}.MarshalAppend, protojson.Unmarshal}),
		connect.WithCodec(codec{"json; charset=utf-8", protojson.MarshalOptions{}.MarshalAppend, protojson.Unmarshal}),
		connect.WithCodec(codec{"proto", proto.MarshalOptions{}.MarshalAppend, unmarshalStrictly}))
}

type codec struct {
	name          string
	marshalAppend func([]byte, proto.Message) ([]byte, error)
	unmarshal     func([]byte, proto.Message) error
}

func (c codec) Name() string { return c.name }

func (c codec) Marshal(message any) ([]byte, error) { return c.MarshalAppend(nil, message) }

// MarshalAppend lets Connect reuse its buffers.
func (c codec) MarshalAppend(buffer []byte, message any) ([]byte, error) {
	return c.marshalAppend(buffer, message.(proto.Message))
}

func (c codec) Unmarshal(data []byte, message any) error {
	return c.unmarshal(data, message.(proto.Message))
}

// unmarshalStrictly accepts a newer client's request unless it sets one of the newer fields.
func unmarshalStrictly(data []byte, request proto.Message) error {
	if err := proto.Unmarshal(data, request); err != nil {
		return err
	}
	return protorange.Range(request.ProtoReflect(), func(at protopath.Values) error {
		last := at.Index(-1)
		if last.Step.Kind() != protopath.UnknownAccessStep {
			return nil
		}
		number, _, _ := protowire.ConsumeTag(last.Value.Bytes())
		return errors.Errorf(`unknown field number %d in %s: this controller runs %s, and the client may be newer; use a client of that release, or run "muster upgrade-controller"`,
			number, at.Index(-2).Value.Message().Descriptor().FullName(), version.Number)
	})
}

// checkQuery refuses a user's request whose URL has a parameter that the route does not take.
func (r *route) checkQuery(query string) error {
	if query == "" || !r.allowed.isUsers() {
		return nil
	}
	parameters, err := url.ParseQuery(query)
	if err != nil {
		return domain.NotValidf("cannot read the URL's query: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		switch {
		case len(r.parameters) == 0:
			return domain.NotValidf("unknown query parameter %.64q: this call takes none", name)
		case !slices.Contains(r.parameters, name):
			return domain.NotValidf("unknown query parameter %.64q: this call takes %s", name, domain.JoinIDs(r.parameters))
		}
	}
	return nil
}
