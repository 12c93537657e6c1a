package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// newTextReader decodes UTF-8, or the encoding that a byte-order mark indicates.
func newTextReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func isStdinTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// readWithContext returns when ctx is cancelled, even if read is still blocked.
func readWithContext(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return nil, errors.New("interrupted")
	}
}

// readPassword prompts twice on a terminal, and otherwise takes the first line of standard input.
func readPassword(ctx context.Context) (string, error) {
	if !isStdinTerminal() {
		const maxLineBytes = 4 << 10 // above the maximum password length, so that a longer one is rejected, not truncated
		line, err := readWithContext(ctx, func() ([]byte, error) {
			return bufio.NewReader(io.LimitReader(newTextReader(os.Stdin), maxLineBytes)).ReadBytes('\n')
		})
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		return strings.TrimRight(string(line), "\r\n"), nil
	}
	password, err := promptPassword(ctx, "Password: ")
	if err != nil {
		return "", err
	}
	confirmation, err := promptPassword(ctx, "Again: ")
	if err == nil && confirmation != password {
		err = errors.New("the two passwords differ")
	}
	return password, err
}

func promptPassword(ctx context.Context, prompt string) (string, error) {
	stdin := int(os.Stdin.Fd())
	terminalState, err := term.GetState(stdin)
	if err != nil {
		return "", err
	}
	fmt.Fprint(os.Stderr, prompt)
	password, err := readWithContext(ctx, func() ([]byte, error) { return term.ReadPassword(stdin) })
	fmt.Fprintln(os.Stderr)
	return string(password), errors.Join(err, term.Restore(stdin, terminalState))
}
