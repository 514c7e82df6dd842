package pages

import (
	"embed"
	"html/template"
	"strings"

	"github.com/juju/errors"
)

//go:embed templates
var templateFiles embed.FS

// Templates turns pages into HTML.
type Templates struct{ all *template.Template }

// ParseTemplates reads the embedded templates.
func ParseTemplates() (*Templates, error) {
	all, err := template.ParseFS(templateFiles, "templates/*.html")
	return &Templates{all}, errors.Annotate(err, "reading the dashboard's templates")
}

// Render returns a whole document.
func (t *Templates) Render(page Page) (string, error) {
	var html strings.Builder
	for _, name := range []string{"begin", page.template + "-page", "end"} {
		if err := t.all.ExecuteTemplate(&html, name, page); err != nil {
			return "", err
		}
	}
	return html.String(), nil
}

// Refusal returns a document with no frame, which says nothing of the cluster.
func (t *Templates) Refusal(title, advice string) (string, error) {
	var html strings.Builder
	err := t.all.ExecuteTemplate(&html, "refusal", message{Title: title, Text: advice})
	return html.String(), err
}
