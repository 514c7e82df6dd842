package domain

import (
	"errors"
	"fmt"
)

// RefusalKind classes the reasons for which a request is refused.
type RefusalKind string

// The kinds of refusal.
const (
	// Invalid means that the request makes no sense.
	Invalid RefusalKind = "invalid"
	// NotFound means that it names something that does not exist.
	NotFound RefusalKind = "not-found"
	// Conflict means that the present state does not allow it.
	Conflict RefusalKind = "conflict"
	// Denied means that the caller may not do it.
	Denied RefusalKind = "denied"
)

// Refusal is a request turned down with nothing changed. Every replica
// reaches the same refusal; any other error is a fault of one replica.
type Refusal struct {
	Kind    RefusalKind `json:"kind"`
	Message string      `json:"message"`
}

func (r *Refusal) Error() string { return r.Message }

// Invalidf returns an Invalid refusal.
func Invalidf(format string, args ...any) error {
	return &Refusal{Invalid, fmt.Sprintf(format, args...)}
}

// NotFoundf returns a NotFound refusal.
func NotFoundf(format string, args ...any) error {
	return &Refusal{NotFound, fmt.Sprintf(format, args...)}
}

// Conflictf returns a Conflict refusal.
func Conflictf(format string, args ...any) error {
	return &Refusal{Conflict, fmt.Sprintf(format, args...)}
}

// Deniedf returns a Denied refusal.
func Deniedf(format string, args ...any) error {
	return &Refusal{Denied, fmt.Sprintf(format, args...)}
}

// RefusalOf returns the kind of refusal that err is, and "" if it is none.
func RefusalOf(err error) RefusalKind {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Kind
	}
	return ""
}
