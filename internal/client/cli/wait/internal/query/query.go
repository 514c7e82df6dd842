// Package query evaluates the conditions of wait-for, such as
//
//	life=="alive" && forEach(machines, m => m.status=="started")
package query

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/suggest"
)

// Value is a Text, a Number, a Bool, a Record or a List.
type Value interface{ kind() string }

type (
	// Text is a string.
	Text string
	// Number is a whole number.
	Number int
	// Bool is true or false.
	Bool bool
	// Record holds named values. A query sees one record's values as variables.
	Record map[string]Value
	// List holds records that have the same names.
	List []Record
)

func (Text) kind() string   { return "text" }
func (Number) kind() string { return "a number" }
func (Bool) kind() string   { return "true or false" }
func (Record) kind() string { return "a record" }
func (List) kind() string   { return "a list" }

// expression evaluates all its parts, so that one run finds every misspelling.
type expression func(Record) (Value, error)

// Query is a condition that has been checked.
type Query struct {
	root  expression
	names []string
}

// Parse reads a condition about records like sample, whose lists must not be empty.
func Parse(text string, sample Record) (Query, error) {
	tokens, err := tokenize(text)
	p := &parser{tokens: tokens, err: err}
	query := Query{root: p.operation(0)}
	if p.peek() != "" {
		p.want("&& or ||")
	}
	if p.err != nil {
		return Query{}, p.err
	}
	for _, name := range slices.Sorted(maps.Keys(sample)) {
		if slices.Contains(p.variables, name) {
			query.names = append(query.names, name)
		}
	}
	_, err = query.Holds(sample)
	return query, err
}

// Names returns the variables that the query reads, in order.
func (q Query) Names() []string { return q.names }

// Holds reports whether a record meets the condition.
func (q Query) Holds(record Record) (bool, error) {
	holds, err := evaluate[Bool](q.root, record, "the query")
	return bool(holds), err
}

func evaluate[V Value](e expression, scope Record, what string) (typed V, err error) {
	value, err := e(scope)
	if err != nil {
		return typed, err
	}
	typed, ok := value.(V)
	if !ok {
		return typed, errors.Errorf("%s must be %s, not %s", what, typed.kind(), value.kind())
	}
	return typed, nil
}

func constant(value Value) expression { return func(Record) (Value, error) { return value, nil } }

// variable looks up a path such as m.status.
func variable(path string) expression {
	return func(scope Record) (Value, error) {
		var value Value = scope
		for name := range strings.SplitSeq(path, ".") {
			record, ok := value.(Record)
			if !ok {
				return nil, errors.Errorf("%s has no %q", value.kind(), name)
			}
			if value, ok = record[name]; !ok {
				known := slices.Sorted(maps.Keys(record))
				return nil, errors.Errorf("unknown name %q%s", name, cmp.Or(suggest.Hint(name, known), "; quote text, or use one of "+strings.Join(known, ", ")))
			}
		}
		return value, nil
	}
}

func not(operand expression) expression {
	return func(scope Record) (Value, error) {
		value, err := evaluate[Bool](operand, scope, "what follows !")
		return !value, err
	}
}

// both makes an operator or a function of two values of one kind.
func both[V Value](what string, left, right expression, combine func(a, b V) bool) expression {
	return func(scope Record) (Value, error) {
		a, leftErr := evaluate[V](left, scope, what)
		b, rightErr := evaluate[V](right, scope, what)
		return Bool(combine(a, b)), cmp.Or(leftErr, rightErr)
	}
}

var orderings = map[string]func(a, b Number) bool{
	"<":  func(a, b Number) bool { return a < b },
	"<=": func(a, b Number) bool { return a <= b },
	">":  func(a, b Number) bool { return a > b },
	">=": func(a, b Number) bool { return a >= b },
}

func binary(operator string, left, right expression) expression {
	what := "each side of " + operator
	switch operator {
	case "&&":
		return both(what, left, right, func(a, b Bool) bool { return bool(a && b) })
	case "||":
		return both(what, left, right, func(a, b Bool) bool { return bool(a || b) })
	case "==":
		return equal(left, right)
	case "!=":
		return not(equal(left, right))
	default:
		return both(what, left, right, orderings[operator])
	}
}

func equal(left, right expression) expression {
	return func(scope Record) (Value, error) {
		a, leftErr := left(scope)
		b, rightErr := right(scope)
		if err := cmp.Or(leftErr, rightErr); err != nil {
			return nil, err
		}
		switch a.(type) {
		case Text, Number, Bool:
			if a.kind() == b.kind() {
				return Bool(a == b), nil
			}
		}
		return nil, errors.Errorf("cannot compare %s with %s", a.kind(), b.kind())
	}
}

func length(list expression) expression {
	return func(scope Record) (Value, error) {
		items, err := evaluate[List](list, scope, "the argument of len")
		return Number(len(items)), err
	}
}

// forEach does not hold of an empty list, or a wait would end before there is
// anything to wait for.
func forEach(list expression, name string, condition expression) expression {
	return func(scope Record) (Value, error) {
		items, err := evaluate[List](list, scope, "the first argument of forEach")
		all, inner := Bool(len(items) > 0), maps.Clone(scope)
		for _, item := range items {
			inner[name] = item
			holds, err := evaluate[Bool](condition, inner, "the condition of forEach")
			if err != nil {
				return nil, err
			}
			all = all && holds
		}
		return all, err
	}
}
