package region

import (
	"fmt"
	"net/http"
)

// Refusal is an error that MAAS reports as plain text.
type Refusal struct {
	Code int
	Text string
}

func (r *Refusal) Error() string { return r.Text }

// Refuse makes a Refusal with the given HTTP status.
func Refuse(code int, format string, args ...any) error {
	return &Refusal{Code: code, Text: fmt.Sprintf(format, args...)}
}

// NotFound is MAAS's answer when an object of the given kind does not exist.
func NotFound(kind string) error {
	return Refuse(http.StatusNotFound, "No %s matches the given query.", kind)
}

var (
	errForbidden = Refuse(http.StatusForbidden, "")
	errAdminOnly = Refuse(http.StatusForbidden, "This method is reserved for admin users.")
)

// FieldErrors is a 400 that MAAS reports as JSON, by parameter.
type FieldErrors map[string][]string

func (f FieldErrors) Error() string { return fmt.Sprint(map[string][]string(f)) }

func (f FieldErrors) add(field, format string, args ...any) {
	f[field] = append(f[field], fmt.Sprintf(format, args...))
}

// ModelErrors is a FieldErrors raised on saving rather than by a form.
// MAAS sends it without a charset.
type ModelErrors struct{ FieldErrors }
