package replica

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"io"
	"os"
	"slices"

	"github.com/juju/errors"
)

// bbolt trusts its file. Given a damaged one it follows pages in circles, or
// panics in a goroutine of its own, and its Check does the same. So the tree of
// pages is checked here first. These are the sizes and flags of its format, version 2.
const (
	boltMagic         = 0xED0CDAED
	boltHeaderSize    = 16
	boltElementSize   = 16
	boltBucketSize    = 16
	boltMetaSize      = 56
	boltBranchPage    = 1
	boltLeafPage      = 2
	boltBucketElement = 1
)

var native = binary.NativeEndian

// logBuckets are those that raft-boltdb keeps.
var logBuckets = []string{"conf", "logs"}

// boltFile walks the pages of a raft log.
type boltFile struct {
	file io.ReaderAt
	boltMeta
	visited map[uint64]bool
	buckets []string
}

type boltMeta struct {
	pageSize, root, pages, transaction uint64
}

// checkBoltFile fails with a DamageError unless bbolt can safely open a raft log.
func checkBoltFile(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return damagef("the raft log is missing")
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	meta, err := checkBoltHeader(file)
	if err != nil {
		return err
	}
	b := &boltFile{file: file, boltMeta: meta, visited: map[uint64]bool{}}
	if err := b.checkPage(meta.root, nil, nil, true); err != nil {
		return damagef("the raft log is corrupt: %v", err)
	}
	if !slices.Equal(b.buckets, logBuckets) {
		return damagef("the raft log is corrupt: it has the buckets %q", b.buckets)
	}
	return nil
}

// checkBoltHeader fails with a DamageError unless a raft log has a header, and
// all the pages that it counts. bbolt may be writing to the file meanwhile.
func checkBoltHeader(file *os.File) (boltMeta, error) {
	meta, found := latestBoltMeta(file)
	if !found {
		return meta, damagef("the raft log has no valid header")
	}
	// The size is taken second, since the file grows before its header says so.
	info, err := file.Stat()
	if err != nil {
		return meta, err
	}
	if size := uint64(info.Size()); size < meta.pages*meta.pageSize {
		return meta, damagef("the raft log is cut short, at %d of %d bytes", size, meta.pages*meta.pageSize)
	}
	return meta, nil
}

// latestBoltMeta picks between the first two pages as bbolt does.
func latestBoltMeta(file io.ReaderAt) (boltMeta, bool) {
	first, valid := readBoltMeta(file, 0)
	pageSize := uint64(os.Getpagesize())
	if valid {
		pageSize = first.pageSize
	}
	if second, found := readBoltMeta(file, pageSize); found && (!valid || second.transaction > first.transaction) {
		return second, true
	}
	return first, valid
}

func readBoltMeta(file io.ReaderAt, offset uint64) (boltMeta, bool) {
	meta := make([]byte, boltMetaSize+8)
	if _, err := file.ReadAt(meta, int64(offset+boltHeaderSize)); err != nil {
		return boltMeta{}, false
	}
	sum := fnv.New64a()
	sum.Write(meta[:boltMetaSize])
	return boltMeta{
		pageSize: uint64(native.Uint32(meta[8:])), root: native.Uint64(meta[16:]), pages: native.Uint64(meta[40:]), transaction: native.Uint64(meta[48:]),
	}, native.Uint32(meta) == boltMagic && sum.Sum64() == native.Uint64(meta[boltMetaSize:])
}

// checkPage checks a page and all below it. Its keys must be from low up to, and
// without, high; nil is no bound. Only the top of the tree holds buckets.
func (b *boltFile) checkPage(id uint64, low, high []byte, top bool) error {
	if id < 2 || id >= b.pages {
		return errors.Errorf("there is no page %d", id)
	}
	header := make([]byte, boltHeaderSize)
	if _, err := b.file.ReadAt(header, int64(id*b.pageSize)); err != nil {
		return err
	}
	end := id + 1 + uint64(native.Uint32(header[12:]))
	if native.Uint64(header) != id || end > b.pages {
		return errors.Errorf("page %d has a bad header", id)
	}
	for part := id; part < end; part++ {
		if b.visited[part] {
			return errors.Errorf("page %d is used twice", part)
		}
		b.visited[part] = true
	}
	page := make([]byte, (end-id)*b.pageSize)
	if _, err := b.file.ReadAt(page, int64(id*b.pageSize)); err != nil {
		return err
	}
	return b.checkElements(id, page, low, high, top)
}

func (b *boltFile) checkElements(id uint64, page, low, high []byte, top bool) error {
	elements, whole := boltElements(page)
	if !whole {
		return errors.Errorf("page %d cannot be read", id)
	}
	for i, element := range elements {
		next := high
		if i+1 < len(elements) {
			next = elements[i+1].key
		}
		var err error
		switch {
		case bytes.Compare(element.key, low) < 0, next != nil && bytes.Compare(element.key, next) >= 0:
			err = errors.Errorf("page %d is out of order", id)
		case element.isBranch:
			err = b.checkPage(element.child, element.key, next, top)
		case element.isBucket != top:
			err = errors.Errorf("page %d has an element of the wrong kind", id)
		case element.isBucket:
			b.buckets = append(b.buckets, string(element.key))
			err = b.checkBucket(id, element.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkBucket checks a bucket's own tree. A small bucket has its one leaf inline.
func (b *boltFile) checkBucket(id uint64, bucket []byte) error {
	if len(bucket) >= boltBucketSize && native.Uint64(bucket) != 0 {
		return b.checkPage(native.Uint64(bucket), nil, nil, false)
	}
	if len(bucket) < boltBucketSize+boltHeaderSize || native.Uint64(bucket[boltBucketSize:]) != 0 {
		return errors.Errorf("page %d has a bad bucket", id)
	}
	return b.checkElements(id, bucket[boltBucketSize:], nil, nil, false)
}

type boltElement struct {
	key, value         []byte
	child              uint64
	isBranch, isBucket bool
}

// boltElements returns a page's elements, and false if any lies outside it.
// bbolt packs the keys and values one after another, behind the elements.
func boltElements(page []byte) ([]boltElement, bool) {
	kind, count := native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
	next, size := boltHeaderSize+count*boltElementSize, uint64(len(page))
	if next > size || kind != boltLeafPage && (kind != boltBranchPage || count == 0) {
		return nil, false
	}
	elements := make([]boltElement, count)
	for i := range count {
		at := boltHeaderSize + i*boltElementSize
		field := func(n uint64) uint64 { return uint64(native.Uint32(page[at+4*n:])) }
		element, start, keySize, valueSize := boltElement{isBucket: field(0)&boltBucketElement != 0}, at+field(1), field(2), field(3)
		if kind == boltBranchPage {
			element, start, keySize, valueSize = boltElement{isBranch: true, child: native.Uint64(page[at+8:])}, at+field(0), field(1), 0
		}
		if start != next || keySize == 0 || start+keySize+valueSize > size {
			return nil, false
		}
		next += keySize + valueSize
		element.key, element.value = page[start:start+keySize], page[start+keySize:next]
		elements[i] = element
	}
	return elements, true
}
