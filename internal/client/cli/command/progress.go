package command

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/termsafe"
)

const frameInterval = 100 * time.Millisecond

var spinner = []rune(`|/-\`)

// Progress shows how some subjects, such as machines, are getting on. On a
// terminal it redraws a line for each; in a pipe it writes a line at each
// change. It is safe for concurrent use.
type Progress struct {
	env   *Env
	began time.Time
	// terminal is nil in a pipe.
	terminal *os.File
	stop     func()

	// The rest is guarded by env.mu.
	rows      []*progressRow
	bySubject map[string]*progressRow
	drawn     int
}

type progressRow struct {
	line string
	done bool
}

// StartProgress starts a display on stderr. Close it before asking a question,
// writing to stdout or starting another.
func (e *Env) StartProgress() *Progress {
	p := &Progress{env: e, began: time.Now(), stop: func() {}, bySubject: map[string]*progressRow{}}
	terminal, isFile := e.Stderr.(*os.File)
	if e.Quiet || e.Debug || !isFile || !IsTerminal(terminal) {
		return p
	}
	p.terminal = terminal
	e.mu.Lock()
	e.live = p
	e.mu.Unlock()

	closed := make(chan struct{})
	var painter sync.WaitGroup
	painter.Go(func() { p.paintUntil(closed) })
	p.stop = sync.OnceFunc(func() {
		close(closed)
		painter.Wait()
	})
	return p
}

// Set says what a subject is doing: "machine 3", "deploying". The subject may be "".
func (p *Progress) Set(subject, text string) { p.update(subject, text, false) }

// Done says how a subject ended.
func (p *Progress) Done(subject, text string) { p.update(subject, text, true) }

// Close leaves the last state on the screen. It may be called more than once.
func (p *Progress) Close() { p.stop() }

func (p *Progress) update(subject, text string, done bool) {
	if subject != "" {
		text = subject + ": " + text
	}
	line := termsafe.Line(text)
	p.env.mu.Lock()
	defer p.env.mu.Unlock()
	row := p.bySubject[subject]
	if row == nil {
		row = &progressRow{}
		p.bySubject[subject] = row
		p.rows = append(p.rows, row)
	}
	if p.terminal == nil && !p.env.Quiet && row.line != line {
		p.env.writeStderr(line + "\n")
	}
	row.line, row.done = line, done
}

func (p *Progress) paintUntil(closed <-chan struct{}) {
	ticker := time.NewTicker(frameInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			p.env.mu.Lock()
			p.env.writeStderr(p.erase() + p.frame())
			p.env.mu.Unlock()
		case <-closed:
			p.env.mu.Lock()
			defer p.env.mu.Unlock()
			p.env.live = nil
			p.env.writeStderr(p.erase())
			for _, row := range p.rows {
				p.env.writeStderr(row.line + "\n")
			}
			return
		}
	}
}

// erase returns the codes that remove the last frame.
func (p *Progress) erase() string {
	if p.drawn == 0 {
		return ""
	}
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", p.drawn)
}

// frame returns the display, for a caller that is about to write it.
func (p *Progress) frame() string {
	width, height, err := term.GetSize(int(p.terminal.Fd()))
	if err != nil || width < 2 || height < 3 {
		width, height = 80, 24
	}
	lines := frameLines(p.rows, time.Since(p.began), width, height)
	p.drawn = len(lines)
	return strings.Join(append(lines, ""), "\n")
}

// frameLines keeps within the screen, since a frame that wraps or scrolls
// cannot be erased. Finished rows give way first.
func frameLines(rows []*progressRow, elapsed time.Duration, width, height int) []string {
	if len(rows) == 0 {
		return nil
	}
	total, room := len(rows), height-2
	if total > room {
		rows = lists.Filter(rows, func(row *progressRow) bool { return !row.done })
		rows = rows[:min(len(rows), room)]
	}
	var lines []string
	for _, row := range rows {
		mark := spinner[int(elapsed/frameInterval)%len(spinner)]
		if row.done {
			mark = ' '
		}
		lines = append(lines, clip(string(mark)+" "+row.line, width-1))
	}
	footer := "  " + elapsed.Truncate(time.Second).String()
	if hidden := total - len(rows); hidden > 0 {
		footer += fmt.Sprintf(" (%d more not shown)", hidden)
	}
	return append(lines, clip(footer, width-1))
}

// clip cuts a line to a width, taking any character that might be wide as wide.
func clip(line string, width int) string {
	const firstWide = 0x1100
	for i, r := range line {
		width--
		if r >= firstWide {
			width--
		}
		if width < 0 {
			return line[:i]
		}
	}
	return line
}
