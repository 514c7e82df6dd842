package main

import (
	"cmp"
	"context"
	"debug/buildinfo"
	_ "embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const sqliteModule = "github.com/mattn/go-sqlite3"

// Licences that must go with the programs, and that no module carries. Neither is muster's own.
var (
	//go:embed licences/GPL-3
	gpl3 string
	//go:embed licences/LGPL-2.1
	lgpl21 string
)

// writeNotices credits the modules that the binaries record as linked. It fails
// rather than leave out a licence.
func writeNotices(ctx context.Context, bin, path string) error {
	programs, err := filepath.Glob(filepath.Join(bin, "muster*"))
	if err != nil || len(programs) == 0 {
		return fmt.Errorf("%s holds none of muster's programs", bin)
	}
	var goVersion string
	linked := map[string]bool{}
	for _, program := range programs {
		info, err := buildinfo.ReadFile(program)
		if err != nil {
			return err
		}
		goVersion = info.GoVersion
		for _, module := range info.Deps {
			linked[module.Path] = true
		}
	}
	listing, err := output(ctx, "go", append([]string{"list", "-m", "-f", "{{.Path}} {{.Version}} {{.Dir}}"}, slices.Sorted(maps.Keys(linked))...)...)
	if err != nil {
		return err
	}
	var out notices
	out.WriteString("muster's programs contain the software below. The source of each Go module is\n" +
		"published under the path and version given: \"go mod download PATH@VERSION\" fetches it.\n")
	dirs := map[string]string{}
	for line := range strings.Lines(listing) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		module, version, dir := fields[0], fields[1], fields[2]
		dirs[module] = dir
		texts, err := licences(dir)
		if err != nil {
			return fmt.Errorf("%s: %w", module, err)
		}
		out.add(module+" "+version, texts)
	}
	if strings.Contains(out.String(), "version 3 of the GNU General Public") {
		out.add("The GNU GPL, version 3, which the LGPL of some modules above builds on", gpl3)
	}
	// Distributions move Go's own licence, and the Go project's modules have the same.
	goLicence, err := licences(dirs["golang.org/x/sys"])
	if err != nil {
		return fmt.Errorf("the licence of Go: %w", err)
	}
	out.add("The Go runtime and standard library, "+goVersion, goLicence)
	if linked[sqliteModule] {
		if err := out.addSQLite(dirs[sqliteModule]); err != nil {
			return err
		}
		if err := out.addCLibrary(ctx); err != nil {
			return err
		}
	}
	return writeFile(path, out.String())
}

type notices struct{ strings.Builder }

func (n *notices) add(title, text string) {
	rule := strings.Repeat("=", 80)
	fmt.Fprintf(n, "\n%s\n%s\n%s\n\n%s\n", rule, title, rule, strings.Trim(text, "\n"))
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-.](txt|md|mit|bsd|apache))?$`)

// licences joins a module's legal files, with those of the code it has copied in.
func licences(dir string) (string, error) {
	var texts strings.Builder
	hasOwn := false
	module := os.DirFS(dir)
	err := fs.WalkDir(module, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !licenceName.MatchString(entry.Name()) {
			return err
		}
		text, err := fs.ReadFile(module, path)
		hasOwn = hasOwn || path == entry.Name()
		fmt.Fprintf(&texts, "-- %s --\n\n%s\n\n", path, strings.Trim(string(text), "\n"))
		return err
	})
	if err == nil && !hasOwn {
		err = fmt.Errorf("%s has no licence file", dir)
	}
	return texts.String(), err
}

var (
	sqliteVersion  = regexp.MustCompile(`#define SQLITE_VERSION +"(.*)"`)
	sqliteBlessing = regexp.MustCompile(`(?s)\*\* The author disclaims copyright.*?\n\*\*\*`)
	glibcVersion   = regexp.MustCompile(`#define __GLIBC_MINOR__ (\d+)`)
)

// addSQLite quotes the copy of SQLite that its driver carries.
func (n *notices) addSQLite(driverDir string) error {
	path := filepath.Join(driverDir, "sqlite3-binding.h")
	header, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	version, blessing := sqliteVersion.FindSubmatch(header), sqliteBlessing.Find(header)
	if version == nil || blessing == nil {
		return fmt.Errorf("%s lacks SQLite's version or notice", path)
	}
	n.add("SQLite "+string(version[1]), strings.NewReplacer("** ", "", "*", "").Replace(string(blessing)))
	return nil
}

// addCLibrary credits what CC links into a static program.
func (n *notices) addCLibrary(ctx context.Context) error {
	compiler := strings.Fields(cmp.Or(os.Getenv("CC"), "gcc"))
	macros, err := output(ctx, compiler[0], append(compiler[1:], "-E", "-dM", "-include", "stdlib.h", "-x", "c", os.DevNull)...)
	if err != nil {
		return err
	}
	minor := glibcVersion.FindStringSubmatch(macros)
	if minor == nil {
		n.add("The C library", "musterd is statically linked with the C library of "+compiler[0]+", under that library's licence.")
		return nil
	}
	text := "musterd is statically linked with the GNU C Library, which is copyright the Free\n" +
		"Software Foundation and others, under the GNU Lesser General Public License, version\n" +
		"2.1 or later. Its source and licence are at https://www.gnu.org/software/libc/.\n" +
		"To link musterd with another copy, run \"make build\" in muster's source.\n"
	n.add("GNU C Library 2."+minor[1], text+"\n"+lgpl21)
	return nil
}
