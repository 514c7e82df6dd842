package clientstore_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/clientstore"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func storeWithDemo(t *testing.T) *clientstore.Store {
	t.Helper()
	store, err := clientstore.Open(filepath.Join(t.TempDir(), "data"))
	must(t, err)
	must(t, store.Add(clientstore.Controller{Name: "demo", Key: "secret"}))
	must(t, store.SetCurrent("demo"))
	must(t, store.WriteRecord("demo", "claims", []string{"c1"}))
	return store
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	const writers = 16
	store := storeWithDemo(t)
	var (
		group sync.WaitGroup
		added atomic.Int32
	)
	for i := range writers {
		group.Go(func() {
			// Stores share nothing but their files, as processes do.
			own, err := clientstore.Open(store.Dir())
			if err == nil {
				err = own.Update("demo", func(c *clientstore.Controller) { c.Addresses = append(c.Addresses, fmt.Sprint(i)) })
			}
			if err != nil {
				t.Error(err)
				return
			}
			if err := own.Add(clientstore.Controller{Name: "contested"}); err == nil {
				added.Add(1)
			} else if !errors.Is(err, errors.AlreadyExists) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	demo, err := store.Controller("demo")
	must(t, err)
	if len(demo.Addresses) != writers || added.Load() != 1 {
		t.Fatalf("%d of %d updates kept, and one name added %d times", len(demo.Addresses), writers, added.Load())
	}
}

func TestFilesArePrivate(t *testing.T) {
	must(t, filepath.Walk(storeWithDemo(t).Dir(), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestRemovedControllerStaysGone(t *testing.T) {
	store := storeWithDemo(t)
	var claims []string
	must(t, store.ReadRecord("demo", "claims", &claims))
	if len(claims) != 1 {
		t.Fatalf("claims = %v", claims)
	}
	must(t, store.Remove("demo"))
	must(t, store.Remove("demo"))
	for _, err := range []error{
		store.Update("demo", func(*clientstore.Controller) {}),
		store.WriteRecord("demo", "claims", 1),
		store.SetCurrent("demo"),
	} {
		if !errors.Is(err, errors.NotFound) {
			t.Errorf("writing to a removed controller: %v", err)
		}
	}
	if current, err := store.Current(); current != "" || err != nil {
		t.Errorf("current = %q, %v", current, err)
	}
	if left, err := os.ReadDir(filepath.Join(store.Dir(), "controllers")); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestNamesCannotLeaveTheFolder(t *testing.T) {
	store := storeWithDemo(t)
	for _, name := range []string{"", ".", "..", "../x", "a/b", "a:b", "-a", "a\n", strings.Repeat("a", 101)} {
		for _, err := range []error{store.Add(clientstore.Controller{Name: name}), store.Remove(name), store.WriteRecord("demo", name, 1)} {
			if err == nil || !strings.Contains(err.Error(), "is not valid") {
				t.Errorf("name %q: %v", name, err)
			}
		}
	}
}

func TestUnreadableFileIsNamedAndKept(t *testing.T) {
	for content, want := range map[string]string{
		`{"format": 2, "data": []}`: "has format 2",
		`{"data": {}}`:              "no format version",
		`{"format": 1, "da`:         "is damaged",
	} {
		store := storeWithDemo(t)
		path := filepath.Join(store.Dir(), "controllers", "demo", "controller.json")
		must(t, os.WriteFile(path, []byte(content), 0o600))
		err := store.Update("demo", func(*clientstore.Controller) {})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want the path and %q", content, err, want)
		}
		if after, _ := os.ReadFile(path); string(after) != content {
			t.Errorf("%s became %s", content, after)
		}
	}
}

func TestRelativeDataFolderIsMadeAbsolute(t *testing.T) {
	t.Setenv(clientstore.DataVariable, "relative")
	store, err := clientstore.Default()
	must(t, err)
	if !filepath.IsAbs(store.Dir()) {
		t.Fatal(store.Dir())
	}
}
