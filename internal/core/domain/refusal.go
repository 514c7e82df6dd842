package domain

import (
	stderrors "errors"
	"fmt"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
)

// RefusalKind is how the kind of a refusal is stored.
type RefusalKind string

// The kinds of refusal.
const (
	RefusedNotValid  RefusalKind = "invalid"
	RefusedNotFound  RefusalKind = "not-found"
	RefusedConflict  RefusalKind = "conflict"
	RefusedForbidden RefusalKind = "denied"
)

var errorKinds = map[RefusalKind]errors.ConstError{
	RefusedNotValid:  errors.NotValid,
	RefusedNotFound:  errors.NotFound,
	RefusedConflict:  apierror.Conflict,
	RefusedForbidden: errors.Forbidden,
}

// Refusal is a request turned down with nothing changed. Every replica reaches the
// same refusal. Any other error is a fault of one replica, whatever its kind, so the
// store tells the two apart by this type.
type Refusal struct {
	Kind    RefusalKind `json:"kind"`
	Message string      `json:"message"`
}

func (r *Refusal) Error() string { return r.Message }

// Is lets errors.Is test a refusal for its kind, such as errors.NotFound.
func (r *Refusal) Is(target error) bool { return target == errorKinds[r.Kind] }

// NotValidf refuses a request that makes no sense.
func NotValidf(format string, args ...any) error {
	return &Refusal{RefusedNotValid, fmt.Sprintf(format, args...)}
}

// NotFoundf refuses a request that names something that does not exist.
func NotFoundf(format string, args ...any) error {
	return &Refusal{RefusedNotFound, fmt.Sprintf(format, args...)}
}

// Conflictf refuses a request that the present state does not allow.
func Conflictf(format string, args ...any) error {
	return &Refusal{RefusedConflict, fmt.Sprintf(format, args...)}
}

// Forbiddenf refuses a request that the caller may not make.
func Forbiddenf(format string, args ...any) error {
	return &Refusal{RefusedForbidden, fmt.Sprintf(format, args...)}
}

// IsNotFound reports whether an error is a [Refusal] for something that does not exist. The
// store uses it in place of errors.Is, which a storage error of that kind would satisfy too.
func IsNotFound(err error) bool {
	refusal, refused := stderrors.AsType[*Refusal](err)
	return refused && refusal.Kind == RefusedNotFound
}

// IsRefusal reports whether an error is a [Refusal], of any kind.
func IsRefusal(err error) bool { return errors.As(err, new(*Refusal)) }
