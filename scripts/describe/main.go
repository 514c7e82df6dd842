// Command describe writes the documents that follow from a folder of built
// binaries. It asks the binaries themselves, so it cannot disagree with them.
//
//	describe reference BIN FOLDER   the command and config reference, in Markdown
//	describe man BIN FOLDER         man1/ and man8/
//	describe notices BIN FILE       third-party notices; BIN may be of any architecture
package main

//go:generate go run . reference ../../bin ../../docs/reference

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "describe:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	writers := map[string]func(ctx context.Context, bin, out string) error{
		"reference": writeReference, "man": writeManPages, "notices": writeNotices,
	}
	if len(args) != 3 || writers[args[0]] == nil {
		return errors.New("usage: describe reference|man|notices BIN OUT")
	}
	bin, err := filepath.Abs(args[1])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	return writers[args[0]](ctx, bin, args[2])
}

// output runs a program, and returns what it printed.
func output(ctx context.Context, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(stdout), nil
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
