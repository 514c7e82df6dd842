package backup

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"filippo.io/age"

	"github.com/muster-ha/muster/internal/core/domain"
)

func digestOf(content []byte) domain.Digest {
	return domain.Digest(fmt.Sprintf("%x", sha256.Sum256(content)))
}

// sample returns a small archive, and its files by digest.
func sample(t testing.TB) ([]byte, map[domain.Digest][]byte) {
	t.Helper()
	state, agent := []byte("the state"), []byte("the agent")
	files := map[domain.Digest][]byte{digestOf(state): state, digestOf(agent): agent}
	manifest := Manifest{
		Cluster:  domain.Cluster{UUID: "cluster", Generation: 1, ControllerModel: "model"},
		Model:    domain.Model{UUID: "model", Cloud: "cloud"},
		Clouds:   []domain.Cloud{{Name: "cloud"}},
		State:    Content{digestOf(state), int64(len(state))},
		Binaries: []domain.Binary{{Name: domain.AgentBinary, Arch: "amd64", SHA256: digestOf(agent), Size: int64(len(agent))}},
	}
	var archive bytes.Buffer
	err := Write(&archive, manifest, func(digest domain.Digest) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files[digest])), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return archive.Bytes(), files
}

func TestReadNamesWhatIsWrong(t *testing.T) {
	archive, _ := sample(t)
	swap := func(old, with string) []byte { return bytes.Replace(archive, []byte(old), []byte(with), 1) }
	for want, damaged := range map[string][]byte{
		"not a muster backup":                  []byte("clouds: {}\n"),
		"has format 7":                         swap(`"format":1`, `"format":7`),
		"manifest.json has the wrong checksum": swap(`"generation":1`, `"generation":2`),
		"state.db has the wrong checksum":      swap("the state", "THE STATE"),
		"cut short at binaries/":               archive[:bytes.Index(archive, []byte("the agent"))+3],
	} {
		if _, err := Read(bytes.NewReader(damaged), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFullDiskIsNotBlamedOnTheBackup(t *testing.T) {
	archive, _ := sample(t)
	key, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	for _, recipients := range [][]age.Recipient{nil, {key.Recipient()}} {
		for room := 0; room < len(archive); room += 128 {
			_, err := fill(destination{&smallDisk{room}, "prod.tar"}, bytes.NewReader(archive), recipients)
			if want := "cannot write to prod.tar: no space left on device"; fmt.Sprint(err) != want {
				t.Errorf("with %d recipients and room for %d bytes, got %v; want %s", len(recipients), room, err, want)
			}
		}
	}

	path, scratch := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	manifest, err := Save(path, bytes.NewReader(archive), nil)
	if err == nil {
		err = os.Symlink("/dev/full", filepath.Join(scratch, string(manifest.State.SHA256)))
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Unpack(path, scratch, nil); fmt.Sprint(err) != "cannot write to "+scratch+": no space left on device" {
		t.Errorf("unpacking gave %v", err)
	}
}

type smallDisk struct{ room int }

func (d *smallDisk) Write(data []byte) (int, error) {
	written := min(len(data), d.room)
	if d.room -= written; written < len(data) {
		return written, syscall.ENOSPC
	}
	return written, nil
}

func TestAPassphraseGuardsASavedBackup(t *testing.T) {
	archive, files := sample(t)
	recipient, err := age.NewScryptRecipient("right")
	if err != nil {
		t.Fatal(err)
	}
	recipient.SetWorkFactor(2)
	path := filepath.Join(t.TempDir(), "backup")
	if _, err := Save(path, bytes.NewReader(archive), []age.Recipient{recipient}); err != nil {
		t.Fatal(err)
	}
	if _, err := Save(path, bytes.NewReader(archive), nil); err == nil {
		t.Error("the backup was overwritten")
	}
	if _, err := Save(path+"2", bytes.NewReader(archive[:len(archive)/2]), nil); err == nil {
		t.Error("half a backup was saved")
	}
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
	unpack := func(passphrase string) (Unpacked, error) {
		return Unpack(path, t.TempDir(), func() ([]age.Identity, error) {
			identity, err := age.NewScryptIdentity(passphrase)
			return []age.Identity{identity}, err
		})
	}
	if _, err := unpack("wrong"); err == nil || !strings.Contains(err.Error(), "does not open") {
		t.Errorf("with the wrong passphrase: %v", err)
	}
	unpacked, err := unpack("right")
	if err != nil {
		t.Fatal(err)
	}
	for digest, want := range files {
		if got, err := os.ReadFile(unpacked.Path(digest)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

// FuzzRead checks that no name can leave the folder, and that whatever is
// accepted has all its files and survives being written again.
func FuzzRead(f *testing.F) {
	archive, _ := sample(f)
	f.Add(archive)
	f.Add(archive[:len(archive)/2])
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, input []byte) {
		files := map[domain.Digest][]byte{}
		manifest, err := Read(bytes.NewReader(input), func(digest domain.Digest, content io.Reader) (err error) {
			if _, err := domain.ParseDigest(string(digest)); err != nil {
				t.Fatal(err)
			}
			files[digest], err = io.ReadAll(content)
			return err
		})
		if err != nil {
			return
		}
		var again bytes.Buffer
		err = Write(&again, manifest, func(digest domain.Digest) (io.ReadCloser, error) {
			if digestOf(files[digest]) != digest {
				t.Fatalf("accepted the wrong content for %s", digest)
			}
			return io.NopCloser(bytes.NewReader(files[digest])), nil
		})
		if err == nil {
			_, err = Read(&again, nil)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestCharmsMakeAnArchiveOfFormat2(t *testing.T) {
	archive, files := sample(t)
	manifest, err := Read(bytes.NewReader(archive), nil)
	if err != nil || manifest.Format != 1 {
		t.Fatalf("without charms: format %d, %v", manifest.Format, err)
	}
	charm, agent := []byte("a charm"), manifest.Binaries[0]
	files[digestOf(charm)] = charm
	manifest.CharmFiles = []Content{{digestOf(charm), int64(len(charm))}, {agent.SHA256, agent.Size}}
	var written bytes.Buffer
	err = Write(&written, manifest, func(digest domain.Digest) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files[digest])), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	var kept []domain.Digest
	manifest, err = Read(&written, func(digest domain.Digest, _ io.Reader) error { kept = append(kept, digest); return nil })
	if err != nil || manifest.Format != 2 || len(kept) != 3 || kept[2] != digestOf(charm) {
		t.Fatalf("with charms: format %d, files %v, %v", manifest.Format, kept, err)
	}
}
