package release

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	stderrors "errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/core/domain"
)

// An archive has one top folder, with these in it.
const (
	binFolder = "bin"
	sumsFile  = "SHA256SUMS"
)

const (
	maxSumsSize = 1 << 20
	// maxUnpacked bounds what a damaged or hostile archive can cost.
	maxUnpacked = 2 << 30
)

// unpack writes an archive's agent and plugins into a folder, and checks them
// against its checksums. No name in the archive chooses a path.
func unpack(archive, folder string) error {
	file, err := os.Open(archive)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	decompressed, err := gzip.NewReader(file)
	if err != nil {
		return errors.New("it is not a .tar.gz archive of muster")
	}
	content := io.LimitReader(decompressed, maxUnpacked)
	found, sums, err := extract(tar.NewReader(content), folder)
	if err == nil {
		// gzip's own checksum comes last.
		_, err = io.Copy(io.Discard, content)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it has been cut short")
	} else if err != nil {
		return err
	}
	return verify(found, sums)
}

func extract(entries *tar.Reader, folder string) (found map[string]string, sums []byte, err error) {
	found = map[string]string{}
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return found, sums, nil
		} else if err != nil {
			return nil, nil, err
		}
		_, name, _ := strings.Cut(path.Clean(header.Name), "/")
		switch program, inBin := strings.CutPrefix(name, binFolder+"/"); {
		case name == sumsFile:
			sums, err = io.ReadAll(io.LimitReader(entries, maxSumsSize))
		case !inBin || !IsProgram(domain.BinaryName(program)):
		case header.Typeflag != tar.TypeReg:
			err = errors.Errorf("%s is not a regular file", name)
		case header.Size > api.MaxPluginSize:
			err = errors.Errorf("%s is larger than the %d MiB that a program may be", name, api.MaxPluginSize>>20)
		case found[name] != "":
			err = errors.Errorf("it holds %s twice", name)
		default:
			found[name], err = save(filepath.Join(folder, program), entries)
		}
		if err != nil {
			return nil, nil, err
		}
	}
}

func save(path string, content io.Reader) (sum string, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash), content)
	return hex.EncodeToString(hash.Sum(nil)), stderrors.Join(err, file.Close())
}

// verify compares the programs with the output of sha256sum.
func verify(found map[string]string, sums []byte) error {
	if len(found) > 0 && sums == nil {
		return errors.Errorf("it has no %s", sumsFile)
	}
	listed := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(string(sums), "\ufeff")) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		name = path.Clean(strings.TrimLeft(name, " *"))
		if program, inBin := strings.CutPrefix(name, binFolder+"/"); inBin && IsProgram(domain.BinaryName(program)) && found[name] == "" {
			return errors.Errorf("it lacks %s, which its %s lists", name, sumsFile)
		}
		listed[name] = strings.ToLower(sum)
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		switch listed[name] {
		case found[name]:
		case "":
			return errors.Errorf("its %s does not list %s", sumsFile, name)
		default:
			return errors.Errorf("wrong checksum: %s is not as its %s says", name, sumsFile)
		}
	}
	return nil
}
