// Package console is how the command talks to a person: results on standard output, everything
// else on standard error, and colour only on a terminal that has not set NO_COLOR.
package console

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/loaner/loaner/sandbox/printable"
)

// Tone is the colour of a line's mark.
type Tone string

// The tones, as ANSI codes.
const (
	Good  Tone = "32"
	Bad   Tone = "31"
	Warn  Tone = "33"
	Muted Tone = "2"
	Bold  Tone = "1"
)

// Console holds a process's standard streams.
type Console struct {
	Out, Err Stream
	in       *os.File
	lines    func() <-chan string
}

// New returns the console of these streams.
func New(in, out, err *os.File) *Console {
	c := &Console{in: in, Out: newStream(out), Err: newStream(err)}
	c.lines = sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		go func() {
			defer close(lines)
			for scanner := bufio.NewScanner(in); scanner.Scan(); {
				lines <- strings.TrimSpace(scanner.Text())
			}
		}()
		return lines
	})
	return c
}

// Interactive reports whether a person can answer a question.
func (c *Console) Interactive() bool { return isatty.IsTerminal(c.in.Fd()) }

// Ask prints a prompt and returns the next line of input, or io.EOF.
func (c *Console) Ask(ctx context.Context, prompt string) (string, error) {
	_, _ = fmt.Fprint(c.Err.w, c.Err.paint(Bold, prompt)+" ")
	select {
	case line, ok := <-c.lines():
		if !ok {
			return "", io.EOF
		}
		return line, nil
	case <-ctx.Done():
		c.Err.Linef("")
		return "", context.Cause(ctx)
	}
}

// Confirm asks a question whose answer is no unless a person says yes.
func (c *Console) Confirm(ctx context.Context, question string) bool {
	if !c.Interactive() {
		return false
	}
	answer, _ := c.Ask(ctx, question+" [y/N]")
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// Progress says what is being waited for, once that has taken a moment and then every ten seconds,
// until done is called.
func (c *Console) Progress(activity string) (done func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		began, suffix := time.Now(), ""
		for wait := 700 * time.Millisecond; ; wait = 10 * time.Second {
			select {
			case <-stop:
				return
			case <-time.After(wait):
			}
			if wait > time.Second {
				suffix = fmt.Sprintf(" (%v)", time.Since(began).Round(time.Second))
			}
			c.Err.Tonef(Muted, "%s…%s", activity, suffix)
		}
	}()
	return sync.OnceFunc(func() { close(stop); <-stopped })
}

// Stream prints lines. Text from an application cannot send the terminal control codes through it.
type Stream struct {
	w      io.Writer
	colour bool
}

func newStream(file *os.File) Stream {
	colour := isatty.IsTerminal(file.Fd()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return Stream{w: file, colour: colour}
}

// Linef prints a line.
func (s Stream) Linef(format string, args ...any) {
	_, _ = fmt.Fprintln(s.w, printable.Text(fmt.Sprintf(format, args...)))
}

// Tonef prints a line in a colour.
func (s Stream) Tonef(tone Tone, format string, args ...any) {
	_, _ = fmt.Fprintln(s.w, s.paint(tone, fmt.Sprintf(format, args...)))
}

// Markf prints a line after a coloured mark.
func (s Stream) Markf(tone Tone, mark, format string, args ...any) {
	_, _ = fmt.Fprintln(s.w, s.paint(tone, mark), printable.Text(fmt.Sprintf(format, args...)))
}

// Table prints rows in indented columns.
func (s Stream) Table(rows [][]string) {
	table := tabwriter.NewWriter(s.w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, "  "+printable.Text(strings.Join(row, "\t")))
	}
	_ = table.Flush()
}

// JSON prints a value for programs.
func (s Stream) JSON(value any) error {
	var encoded, out strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r != '\n' && printable.IsControl(r) { // the encoder escapes only those below a space
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	_, err := io.WriteString(s.w, out.String())
	return err
}

func (s Stream) paint(tone Tone, text string) string {
	if !s.colour {
		return printable.Text(text)
	}
	return "\x1b[" + string(tone) + "m" + printable.Text(text) + "\x1b[0m"
}
