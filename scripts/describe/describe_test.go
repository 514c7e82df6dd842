package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func readTool(t *testing.T) *page {
	t.Helper()
	ask := func(words []string) (string, error) {
		root := &cobra.Command{Use: "muster", Short: "A tool", CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true}}
		child := &cobra.Command{
			Use: "a-very-long-command NAME", Aliases: []string{"short"}, Short: "Do it", Run: func(*cobra.Command, []string) {},
			Long:    "Takes <root>=INFO, like so:\n  a   one\n  b   two\n\n.dotfiles are read.",
			Example: "  muster short 'x' \\\n    --format json\n\n  muster short y",
		}
		child.Flags().StringP("format", "f", "yaml", "one of `json|yaml`,\nor neither")
		root.AddCommand(child)
		var help strings.Builder
		root.SetOut(&help)
		root.SetArgs(append([]string{"help"}, words[1:]...))
		err := root.Execute()
		return help.String(), err
	}
	root, err := readPage(ask, []string{"muster"}, "a tool")
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func wantAll(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in:\n%s", part, got)
		}
	}
}

func TestHelpSurvivesInMarkdown(t *testing.T) {
	wantAll(t, commandReference(readTool(t)),
		"| [`a-very-long-command`](#muster-a-very-long-command) | Do it |",
		"Takes \\<root>=INFO, like so:\n\n```text\na   one\nb   two\n```",
		"Also spelled `short`.",
		"| `-f, --format json\\|yaml` | one of json\\|yaml, or neither (default \"yaml\") |",
		"```sh\nmuster short 'x' \\\n  --format json\n\nmuster short y\n```")
}

func TestHelpSurvivesInRoff(t *testing.T) {
	wantAll(t, manPage(readTool(t).all()[1]),
		"muster-a-very-long-command \\- Do it\n", "\n\\&.dotfiles are read.\n", `\&muster short \(aqx\(aq \e`, `\fB\-f, \-\-format json|yaml\fR`)
}

func TestAModuleNeedsALicenceOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	put := func(name string) {
		if err := writeFile(filepath.Join(dir, name), fmt.Sprintf("terms in %s", name)); err != nil {
			t.Fatal(err)
		}
	}
	put("copied/LICENSE")
	put("license.go")
	if _, err := licences(dir); err == nil {
		t.Error("a module with no licence was accepted")
	}
	put("LICENCE.txt")
	texts, err := licences(dir)
	if err != nil || strings.Contains(texts, "license.go") {
		t.Errorf("got %q, %v", texts, err)
	}
	wantAll(t, texts, "terms in LICENCE.txt", "terms in copied/LICENSE")
}
