package peer

import (
	"context"
	stderrors "errors"
	"iter"
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Question asks one controller something. It must return soon after ctx ends.
type Question[T any] = func(ctx context.Context, member domain.MemberID) (T, error)

// With returns the question that calls a method with the same request for everyone.
func (m Method[Request, Response]) With(n *Network, request Request) Question[Response] {
	return func(ctx context.Context, member domain.MemberID) (Response, error) {
		return Call(ctx, n, member, m, request)
	}
}

// Answer is what one controller said, or why it said nothing.
type Answer[T any] struct {
	Member domain.MemberID
	Value  T
	Err    error
}

// Answers yields one answer for each controller, in the order in which they arrive.
type Answers[T any] iter.Seq[Answer[T]]

// AskAll puts a question to several controllers at once, for as long as ctx allows.
// The calls start when the result is ranged over or collected. Leaving the loop
// early cancels those that remain, and waits for them to return.
func AskAll[T any](ctx context.Context, members []domain.MemberID, ask Question[T]) Answers[T] {
	return func(yield func(Answer[T]) bool) {
		var calls sync.WaitGroup
		defer calls.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		answers := make(chan Answer[T], len(members))
		for _, member := range members {
			calls.Go(func() {
				value, err := ask(ctx, member)
				answers <- Answer[T]{Member: member, Value: value, Err: err}
			})
		}
		for range members {
			if !yield(<-answers) {
				return
			}
		}
	}
}

// Collect waits for every controller. It returns the values of those that
// answered, together with the errors of those that did not.
func (answers Answers[T]) Collect() (map[domain.MemberID]T, error) {
	values := map[domain.MemberID]T{}
	var errs []error
	for answer := range answers {
		if errs = append(errs, answer.Err); answer.Err == nil {
			values[answer.Member] = answer.Value
		}
	}
	return values, stderrors.Join(errs...)
}

// AskWithin returns the answers of the controllers that give one in time.
func AskWithin[T any](ctx context.Context, timeout time.Duration, members []domain.MemberID, ask Question[T]) map[domain.MemberID]T {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers, _ := AskAll(ctx, members, ask).Collect()
	return answers
}
