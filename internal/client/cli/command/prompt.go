package command

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/base/termsafe"
)

// ErrNoAnswer means that stdin ended before a question was answered.
var ErrNoAnswer = errors.New("no answer on stdin")

// Prompt asks before something that cannot be undone.
type Prompt struct {
	env *Env
	// Skip is the value of --no-prompt.
	Skip bool
}

// PromptFlag gives a command --no-prompt.
func PromptFlag(env *Env, cmd *cobra.Command) *Prompt {
	prompt := &Prompt{env: env}
	cmd.Flags().BoolVarP(&prompt.Skip, "no-prompt", "y", false, "do not ask for confirmation")
	return prompt
}

// NewPrompt returns a prompt that always asks, for a command with no --no-prompt.
func NewPrompt(env *Env) *Prompt { return &Prompt{env: env} }

// Explainf writes one line about what the question will be. --quiet hides it only
// if the question is skipped.
func (p *Prompt) Explainf(format string, args ...any) {
	if !p.Skip || !p.env.Quiet {
		p.env.Noticef(format, args...)
	}
}

// Confirm returns nil if the answer to a question such as "Continue?" is yes.
func (p *Prompt) Confirm(ctx context.Context, question string) error {
	return p.expect(ctx, question+" [y/N] ", func(answer string) bool {
		return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
	})
}

// ConfirmName returns nil if the user types the name of what is to go. kind is
// a word such as "controller".
func (p *Prompt) ConfirmName(ctx context.Context, kind, name string) error {
	question := fmt.Sprintf("To continue, type the name of the %s (%s): ", kind, name)
	return p.expect(ctx, question, func(answer string) bool { return answer == name })
}

func (p *Prompt) expect(ctx context.Context, question string, agrees func(string) bool) error {
	if p.Skip {
		return nil
	}
	answer, err := p.env.Ask(ctx, question)
	switch {
	case errors.Is(err, ErrNoAnswer):
		return fmt.Errorf("aborted: %w; use --no-prompt to go ahead without asking", err)
	case err != nil:
		return err
	case !agrees(answer):
		return errors.New("aborted; nothing was changed")
	}
	return nil
}

// Ask writes a question to stderr and reads one line. After an error it must
// not be called again.
func (e *Env) Ask(ctx context.Context, question string) (string, error) {
	if e.answers == nil {
		e.answers = bufio.NewReader(e.Stdin)
	}
	e.writeStderr(termsafe.Line(question))
	line, err := Interruptibly(ctx, func() (string, error) { return e.answers.ReadString('\n') })
	if _, echoed := e.StdinTerminal(); !echoed || err != nil {
		e.writeStderr("\n")
	}
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil && line == "":
		return "", ErrNoAnswer
	}
	return strings.TrimSpace(line), nil
}

const maxTokenInput = 64 << 10

// ReadToken asks for a token on a terminal, and otherwise reads all of stdin.
func (e *Env) ReadToken(ctx context.Context) (string, error) {
	if _, isTerminal := e.StdinTerminal(); isTerminal {
		return e.Ask(ctx, "Token: ")
	}
	token, err := Interruptibly(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(e.Stdin, maxTokenInput)) })
	return string(token), err
}

// Interruptibly runs a read of stdin, which cannot be cancelled. If ctx ends
// first, the read is left to end with the process.
func Interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var (
		value, zero T
		done        = make(chan error, 1)
	)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}
