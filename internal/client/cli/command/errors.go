package command

import (
	stderrors "errors"
	"fmt"
	"strings"

	"connectrpc.com/connect"
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usage marks err, unless it is nil, as a fault in the command line, which
// exits with status 2.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// Usagef is Usage for a new error.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

// Message returns an error as one line, without the code that Connect puts first.
func Message(err error) string {
	text := err.Error()
	if failure, ok := stderrors.AsType[*connect.Error](err); ok && failure.Message() != "" {
		text = strings.Replace(text, failure.Error(), failure.Message(), 1)
	}
	return strings.ReplaceAll(strings.TrimSpace(text), "\n", "; ")
}
