package store

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"
)

// receiversOf returns the names of this package's types that have a method.
func receiversOf(t *testing.T, method string) []string {
	paths, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv != nil && function.Name.Name == method {
				names = append(names, types.ExprString(function.Recv.List[0].Type))
			}
		}
	}
	return names
}

func TestEveryCommandIsInTheTableOnce(t *testing.T) {
	listed := map[string]bool{}
	for _, defined := range commands {
		goType := defined.goType
		listed[goType.Name()] = true
		if other := defined.kind.definition().goType; other != goType {
			t.Errorf("%s and %s have the one kind %q", goType, other, defined.kind)
		}
		if defined.format < 1 || defined.format > Format {
			t.Errorf("%s belongs to format %d, and there are formats 1 to %d", goType, defined.format, Format)
		}
	}
	declared := receiversOf(t, "apply")
	for _, name := range declared {
		if !listed[name] {
			t.Errorf("%s has an apply method, and no line in commands.go", name)
		}
	}
	if len(commands) != len(declared) {
		t.Errorf("the table has %d kinds for %d commands", len(commands), len(declared))
	}
}

func TestACommandThatTheTableLacksCannotBeSent(t *testing.T) {
	if _, err := Seal(Origin{}, careless{}); err == nil || !strings.Contains(err.Error(), "not in the table") {
		t.Errorf("got %v", err)
	}
}
