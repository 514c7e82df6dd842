package plugins

import (
	"errors"
	"fmt"
)

// Kind is the class of a failure. muster decides on kinds, never on text.
type Kind string

// The kinds of failure. Every kind but Transient promises that the call is
// over: no part of it can still take effect in the cloud.
const (
	// NoCapacity means that nothing free matches just now.
	NoCapacity Kind = "no-capacity"
	// Transient means that the call may work if repeated, and that it may have
	// taken effect. An error without a kind is Transient.
	Transient Kind = "transient"
	// Invalid means that the request cannot work until someone changes it.
	Invalid Kind = "invalid"
	// Unauthorised means that the cloud refused the credential.
	Unauthorised Kind = "unauthorised"
	// NotFound means that the claim does not hold the instance.
	NotFound Kind = "not-found"
	// Fenced means that a newer generation of the cluster owns the instance.
	Fenced Kind = "fenced"
)

type kindError struct {
	kind Kind
	err  error
	// settled means that the call is over, whatever the kind.
	settled bool
}

func (e *kindError) Error() string { return e.err.Error() }
func (e *kindError) Unwrap() error { return e.err }

// Errorf is fmt.Errorf for an error of the given kind.
func Errorf(kind Kind, format string, args ...any) error {
	return &kindError{kind: kind, err: fmt.Errorf(format, args...)}
}

// Settled returns err with the promise that the call is over, as it is when the
// cloud itself has answered. After a Transient failure, muster then does not
// wait for [Site.RequestLifetime]. The call may still have taken effect already.
func Settled(err error) error {
	if err == nil {
		return nil
	}
	return &kindError{kind: KindOf(err), err: err, settled: true}
}

// InDoubt reports whether the call that returned err may yet take effect.
func InDoubt(err error) bool {
	kinded, ok := errors.AsType[*kindError](err)
	return KindOf(err) == Transient && (!ok || !kinded.settled)
}

// KindOf returns the outermost kind in err's chain, Transient if there is
// none, and "" for nil.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	if kinded, ok := errors.AsType[*kindError](err); ok {
		return kinded.kind
	}
	return Transient
}
