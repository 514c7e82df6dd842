package storedjson

import (
	"net/netip"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/muster-ha/muster/plugins"
)

// fill gives every field a value that is not zero.
func fill(value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		value.SetString("text")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int:
		value.SetInt(1)
	case reflect.Uint64:
		value.SetUint(1)
	case reflect.Map:
		value.Set(reflect.ValueOf(map[string]string{"key": "value"}))
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	default:
		if value.Type() == reflect.TypeFor[netip.Addr]() {
			value.Set(reflect.ValueOf(netip.IPv6Loopback()))
			return
		}
		for _, field := range value.Fields() {
			fill(field)
		}
	}
}

// A field that the SDK gains fails this test, until someone has decided whether
// a new format stores it.
func TestEveryFieldOfTheSDKIsStored(t *testing.T) {
	var in, out struct {
		Base        plugins.Base
		Instance    *plugins.Instance
		Candidate   plugins.Candidate
		Cloud       plugins.Cloud
		Description plugins.Description
		Space       plugins.Space
	}
	in.Instance = new(plugins.Instance)
	for _, field := range reflect.ValueOf(&in).Elem().Fields() {
		fill(reflect.Indirect(field))
	}
	in.Instance.Mark.Unused = false // Only a release is given it.
	encoded, err := Marshal(in)
	if err == nil {
		err = Unmarshal(encoded, &out)
	}
	if diff := cmp.Diff(in, out, cmpopts.EquateComparable(netip.Addr{})); err != nil || diff != "" {
		t.Errorf("got %v, and lost:\n%s", err, diff)
	}
}

func TestTraitsThatATypeImpliesAreFilledInAndNeverStored(t *testing.T) {
	const released = `{"Type":"manual","APIVersion":1,"Settings":null,"Credentials":null,"Constraints":null,"NamedHosts":true}`
	var description plugins.Description
	if err := Unmarshal([]byte(released), &description); err != nil || !description.Traits.EnrolledHosts {
		t.Fatalf("got %+v, %v; want a cloud of enrolled hosts", description, err)
	}
	if stored, err := Marshal(description); err != nil || string(stored) != released {
		t.Errorf("stored as %s, %v; want %s", stored, err, released)
	}
}
