package store

import (
	"encoding/json"
	"reflect"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// definition is one line of the table of commands.
type definition struct {
	goType reflect.Type
	kind   Kind
	format int
	decode func(body json.RawMessage) (action, error)
	audit  func(body, result json.RawMessage, format int) AuditAction
}

// define makes the definition of command C. With a nil audit, the audit log shows only the kind.
func define[C Command[R], R any](kind Kind, format int, audit func(command C, result R, format int) AuditAction) definition {
	defined := definition{goType: reflect.TypeFor[C](), kind: kind, format: format}
	defined.decode = func(body json.RawMessage) (action, error) {
		var command C
		if err := storedjson.Unmarshal(body, &command); err != nil {
			return nil, err
		}
		return func(tx *tx) (json.RawMessage, error) {
			result, err := run(tx, defined, command)
			if err != nil {
				return nil, err
			}
			return storedjson.Marshal(result)
		}, nil
	}
	defined.audit = func(body, encodedResult json.RawMessage, format int) AuditAction {
		if audit == nil {
			return AuditAction{Action: string(kind)}
		}
		var command C
		var result R
		// The command has been decoded once already, and a refusal has no result.
		_, _ = storedjson.Unmarshal(body, &command), storedjson.Unmarshal(encodedResult, &result)
		return audit(command, result, format)
	}
	return defined
}

// definitionOf is zero for a command that the table lacks.
func definitionOf[R any](command Command[R]) definition {
	goType := reflect.TypeOf(command)
	defined, _ := lists.Find(commands, func(d definition) bool { return d.goType == goType })
	return defined
}

// definition is zero for a kind that the table lacks.
func (k Kind) definition() definition {
	defined, _ := lists.Find(commands, func(d definition) bool { return d.kind == k })
	return defined
}

// KindOf returns the name that a command has in the log.
func KindOf[R any](command Command[R]) Kind { return definitionOf(command).kind }
