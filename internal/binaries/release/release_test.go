package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func program(machine elf.Machine, version string) string {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Ehsize: 64}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	content, _ := binary.Append(nil, binary.LittleEndian, header)
	return fmt.Sprintf("%smuster-release:%s;muster-format:%d;", content, version, 4)
}

type entry struct{ name, content string }

// summed adds the checksums of the entries.
func summed(entries ...entry) []entry {
	sums := entry{name: "top/SHA256SUMS"}
	for _, e := range entries {
		sums.content += fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(e.content)), strings.TrimPrefix(e.name, "top/"))
	}
	return append(entries, sums)
}

func archive(entries []entry) []byte {
	var content bytes.Buffer
	compressed := gzip.NewWriter(&content)
	files := tar.NewWriter(compressed)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Size: int64(len(e.content))}
		if target, isLink := strings.CutPrefix(e.content, "->"); isLink {
			header, e.content = &tar.Header{Name: e.name, Typeflag: tar.TypeSymlink, Linkname: target}, ""
		}
		_ = files.WriteHeader(header)
		_, _ = files.Write([]byte(e.content))
	}
	_, _ = files.Close(), compressed.Close()
	return content.Bytes()
}

// open reads archives, and checks that closing leaves nothing behind.
func open(t *testing.T, archives ...[]byte) (*Release, error) {
	dir, scratch := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var paths []string
	for i, content := range archives {
		paths = append(paths, filepath.Join(dir, fmt.Sprint(i)))
		if err := os.WriteFile(paths[i], content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	opened, err := Open(paths...)
	if err == nil {
		opened.Close()
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
	return opened, err
}

var (
	intel = entry{"top/bin/musterd", program(elf.EM_X86_64, "1.2.0")}
	arm   = entry{"top/bin/musterd", program(elf.EM_AARCH64, "1.2.0")}
)

func TestOnlyTheAgentsAndPluginsAreTaken(t *testing.T) {
	got, err := open(t,
		archive(summed(arm, entry{"top/bin/muster", "client"}, entry{"top/bin/muster-provider-x", "#!/bin/sh\n"})),
		archive(summed(intel, entry{"top/share/musterd", "page"}, entry{"top/bin/muster-provider-../../../escape", "x"})))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, binary := range got.Binaries {
		names = append(names, string(binary.Name)+" "+binary.Arch)
	}
	if want := []string{"muster-provider-x arm64", "musterd arm64", "musterd amd64"}; !slices.Equal(names, want) || got.Number != "1.2.0" || got.Format != 4 {
		t.Fatalf("got %q of %v; want %q", names, got.Build, want)
	}
}

func TestAnUnfitArchiveIsRefusedWithTheCause(t *testing.T) {
	whole := archive(summed(intel))
	plugin := entry{"top/bin/muster-provider-x", arm.content}
	for cause, archives := range map[string][][]byte{
		"not a .tar.gz":                      {[]byte("text")},
		"cut short":                          {whole[:len(whole)-4]},
		"has no musterd":                     {archive(nil)},
		"has no SHA256SUMS":                  {archive([]entry{intel})},
		"wrong checksum":                     {archive([]entry{intel, summed(arm)[1]})},
		"does not list":                      {archive(append(summed(intel), plugin))},
		"lacks bin/muster-provider-x":        {archive(summed(plugin, intel)[1:])},
		"twice":                              {archive(summed(intel, intel))},
		"not a regular file":                 {archive(summed(entry{intel.name, "->/bin/sh"}))},
		"not a Linux program":                {archive(summed(entry{intel.name, "#!/bin/sh\n"}))},
		"carries no version":                 {archive(summed(entry{intel.name, program(elf.EM_X86_64, "x")}))},
		"is for arm64, but musterd":          {archive(summed(intel, plugin))},
		"is for amd64, like one before":      {whole, whole},
		"1.3.0, and the one before it is 1.": {whole, archive(summed(entry{arm.name, program(elf.EM_AARCH64, "1.3.0")}))},
	} {
		if _, err := open(t, archives...); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v; want %q", err, cause)
		}
	}
}
