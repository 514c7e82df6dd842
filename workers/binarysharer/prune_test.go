package binarysharer

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
)

const file domain.Digest = "file"

func usedBy(applications ...domain.ApplicationUUID) needs {
	n := needs{charmFiles: map[domain.Digest]bool{file: len(applications) > 0}, uses: map[use]bool{}}
	for _, application := range applications {
		n.uses[use{application: application, file: file}] = true
	}
	return n
}

func TestDecide(t *testing.T) {
	now := time.Now()
	uploaded, old, unchanged := now.Add(blobs.Grace), now.Add(-time.Second), time.Time{}
	for name, c := range map[string]struct {
		expiry, shortened time.Time
		before, needed    needs
		deleted           bool
	}{
		"waiting for its deploy":               {uploaded, unchanged, usedBy(), usedBy(), false},
		"deployed":                             {uploaded, now.Add(commandGrace), usedBy(), usedBy("a"), false},
		"uploaded again while in use":          {uploaded, unchanged, usedBy("a"), usedBy("a"), false},
		"uploaded again, and its user removed": {uploaded, unchanged, usedBy("a"), usedBy(), false},
		"deployed a second time":               {uploaded, now.Add(commandGrace), usedBy("a"), usedBy("a", "b"), false},
		"long in use":                          {old, unchanged, usedBy("a"), usedBy("a"), false},
		"its last user removed":                {old, unchanged, usedBy("a"), usedBy(), true},
		"a binary that is named":               {uploaded, now.Add(-blobs.Grace), needs{}, needs{binaries: map[domain.Digest]bool{file: true}}, false},
	} {
		got := decide(map[domain.Digest]time.Time{file: c.expiry}, c.before, c.needed, now)
		if !got.shorten[file].Equal(c.shortened) || slices.Contains(got.expired, file) != c.deleted {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	if got := decide(map[domain.Digest]time.Time{file: now.Add(time.Second)}, usedBy("a"), usedBy(), now); got.wait != time.Second {
		t.Errorf("the next pass is in %s, and the file expires in 1s", got.wait)
	}
}

func TestAFileTouchedDuringAPassIsLeft(t *testing.T) {
	folder, digest := blobs.Dir(t.TempDir()), domain.Digest(fmt.Sprintf("%x", sha256.Sum256([]byte("charm"))))
	check := func(err error, held bool) {
		t.Helper()
		if err != nil || folder.Has(digest) != held {
			t.Fatalf("got %v, and want held to be %v", err, held)
		}
	}
	check(folder.PutNamed(digest, strings.NewReader("charm")), true)
	read := folder.Expiries()[digest]
	check(folder.Touch(digest), true)
	check(folder.Shorten(digest, read, read), true)
	check(folder.PutNamed(digest, strings.NewReader("charm")), true)
	check(folder.Delete(digest, read), true)
	check(folder.Delete(digest, folder.Expiries()[digest]), false)
}
