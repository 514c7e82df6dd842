package upgrade

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	checkout    = "../.."
	nextVersion = "999.0.0"
)

// presentFormat is that of the build under test.
func presentFormat(t *testing.T) int {
	return len(must(os.ReadDir(filepath.Join(checkout, "internal/controller/store/schema")))(t))
}

// buildNext starts to build the musterd of a later release: this one, with one
// more format, which has a table and a command. Its tags and flags are the
// Makefile's, so only the store and what imports it are compiled again.
func buildNext(t *testing.T) (built func(*testing.T) []byte) {
	format, dir := presentFormat(t)+1, t.TempDir()
	files := map[string]string{}
	for to, from := range map[string]string{
		fmt.Sprintf("internal/controller/store/schema/%d/00_next.sql", format): "schema.sql",
		"internal/controller/store/cmd_next.go":                                "store.go",
		"internal/controller/api/next.go":                                      "api.go",
	} {
		files[must(filepath.Abs(filepath.Join(checkout, to)))(t)] = must(filepath.Abs(filepath.Join("testdata/next", from)))(t)
	}
	addRow := func(table, after, row string) {
		source, patched := must(filepath.Abs(filepath.Join(checkout, table)))(t), filepath.Join(dir, filepath.Base(table))
		head, tail, found := strings.Cut(string(must(os.ReadFile(source))(t)), after+"\n")
		if !found {
			t.Fatalf("%s has no line %q, after which the next release adds a row", table, after)
		}
		check(t, os.WriteFile(patched, []byte(head+after+"\n"+row+"\n"+tail), 0o600))
		files[source] = patched
	}
	addRow("internal/controller/store/commands.go", "var commands = []definition{", `define[Greet]("greet", Format, nil),`)
	addRow("workers/apiserver/routes.go", "t := table{}", `t.path(http.MethodPut, "/greet", writers, s.writer.ServeGreet)`)
	overlay, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "musterd")
	check(t, os.WriteFile(overlay, must(json.Marshal(map[string]map[string]string{"Replace": files}))(t), 0o600))
	const version = "github.com/muster-ha/muster/internal/base/version"
	cmd := exec.CommandContext(t.Context(), "go", "build", "-C", checkout, "-overlay", overlay, "-trimpath", "-buildvcs=false",
		"-tags", "netgo,osusergo,sqlite_omit_load_extension", "-o", program, "-ldflags",
		fmt.Sprintf("-s -w -X %[1]s.stamp=muster-release:%[2]s; -X %[1]s.formatStamp=muster-format:%[3]d;", version, nextVersion, format),
		"./cmd/musterd")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	check(t, cmd.Start())
	wait := sync.OnceValue(cmd.Wait)
	t.Cleanup(func() { _ = wait() })
	return func(t *testing.T) []byte {
		if err := wait(); err != nil {
			t.Fatalf("building the next release: %v\n%s", err, &output)
		}
		return must(os.ReadFile(program))(t)
	}
}

// stamped returns a program that passes for the agent of a release.
func stamped(program []byte, version string, format int) []byte {
	return fmt.Appendf(slices.Clone(program), "muster-release:%s;muster-format:%d;", version, format)
}

// headerOnly returns what looks like a program for a processor, and runs nowhere.
func headerOnly(t *testing.T, machine elf.Machine) []byte {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT), Ehsize: 64}
	copy(header.Ident[:], elf.ELFMAG)
	header.Ident[elf.EI_CLASS], header.Ident[elf.EI_DATA], header.Ident[elf.EI_VERSION] = byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)
	return must(binary.Append(nil, binary.LittleEndian, header))(t)
}

func digestOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// writeArchive lays programs out as "make dist" does, and returns the file's path.
func writeArchive(t *testing.T, dir, name string, programs map[string][]byte) string {
	path := filepath.Join(dir, name+".tar.gz")
	file := must(os.Create(path))(t)
	compressed := must(gzip.NewWriterLevel(file, gzip.NoCompression))(t)
	archive := tar.NewWriter(compressed)
	add := func(entry string, content []byte) {
		check(t, archive.WriteHeader(&tar.Header{Name: name + "/" + entry, Mode: 0o755, Size: int64(len(content))}))
		must(archive.Write(content))(t)
	}
	var sums []byte
	for _, program := range slices.Sorted(maps.Keys(programs)) {
		add("bin/"+program, programs[program])
		sums = fmt.Appendf(sums, "%s  bin/%s\n", digestOf(programs[program]), program)
	}
	add("SHA256SUMS", sums)
	check(t, archive.Close())
	check(t, compressed.Close())
	check(t, file.Close())
	return path
}
