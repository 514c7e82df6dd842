package guides

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const checkout = "../.."

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

var bashBlock = regexp.MustCompile("(?s)```bash\n(.*?)```")

// script returns the bash under one heading of a page, or under all of them.
func script(t *testing.T, page, heading string) string {
	t.Helper()
	text := read(t, checkout, "docs", page)
	if heading != "" {
		_, text, _ = strings.Cut(text, "\n## "+heading+"\n")
		text, _, _ = strings.Cut(text, "\n## ")
	}
	var lines string
	for _, block := range bashBlock.FindAllStringSubmatch(text, -1) {
		lines += block[1]
	}
	if lines == "" {
		t.Fatalf("%s has no commands under %q", page, heading)
	}
	return lines
}

// saysInOrder checks that text matches each pattern after the one before.
func saysInOrder(t *testing.T, text string, patterns ...string) {
	t.Helper()
	rest := text
	for _, pattern := range patterns {
		at := regexp.MustCompile(pattern).FindStringIndex(rest)
		if at == nil {
			t.Fatalf("%q is missing or out of order in:\n%s", pattern, text)
		}
		rest = rest[at[1]:]
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([^):\s]*?)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	unlinkable := regexp.MustCompile(`[^\w -]`)
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			found := err == nil
			if found && match[2] != "" {
				found = false
				for _, title := range heading.FindAllStringSubmatch(read(t, target), -1) {
					found = found || match[2] == strings.ReplaceAll(unlinkable.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
				}
			}
			if !found {
				t.Errorf("%s: the link %s leads nowhere", page, match[0][1:])
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	index := read(t, checkout, "docs", "README.md")
	for _, page := range pages(t) {
		name, inManual := strings.CutPrefix(page, checkout+"/docs/")
		if inManual && name != "README.md" && !strings.Contains(index, "]("+name+") |") {
			t.Errorf("docs/README.md lacks a row for %s", name)
		}
	}
}

func TestTheProviderGuideQuotesTheExample(t *testing.T) {
	example := read(t, checkout, "docs/example-provider/main.go") + read(t, checkout, "docs/example-provider/main_test.go")
	quotes := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, checkout, "docs/how-to/providers.md"), -1)
	if len(quotes) == 0 {
		t.Fatal("the guide has no Go")
	}
	for _, quote := range quotes {
		if !strings.Contains(example, quote[1]) {
			t.Errorf("the example lacks these lines of the guide:\n%s", quote[1])
		}
	}
}

func pages(t *testing.T) []string {
	t.Helper()
	var all []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, _ := filepath.Glob(filepath.Join(checkout, pattern))
		if len(found) == 0 {
			t.Errorf("there is no %s", pattern)
		}
		all = append(all, found...)
	}
	return all
}
