package store

import (
	stderrors "errors"
	"unsafe"

	"github.com/muster-ha/muster/internal/core/storedjson"
)

// longList is the number of records from which decoding them is worth a second core.
const longList = 1000

func unmarshalAll[T any](records []string, into []T) error {
	if len(records) < longList {
		return unmarshalEach(records, into)
	}
	half := len(records) / 2
	second := make(chan error, 1)
	go func() { second <- unmarshalEach(records[half:], into[half:]) }()
	return stderrors.Join(unmarshalEach(records[:half], into[:half]), <-second)
}

func unmarshalEach[T any](records []string, into []T) error {
	for i, record := range records {
		// Unmarshal only reads it, so it needs no copy.
		if err := storedjson.Unmarshal(unsafe.Slice(unsafe.StringData(record), len(record)), &into[i]); err != nil {
			return err
		}
	}
	return nil
}
