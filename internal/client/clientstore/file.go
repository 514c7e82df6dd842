package clientstore

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// format is the version of the files that this build writes, and the newest it reads.
const format = 1

type envelope[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

func readFile(path string, into any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var file envelope[json.RawMessage]
	if err := storedjson.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &file); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	switch {
	case file.Format > format:
		return fmt.Errorf("%s has format %d, and this muster reads up to format %d; use a newer muster", path, file.Format, format)
	case file.Format < 1:
		return fmt.Errorf("%s is damaged: it has no format version", path)
	}
	if err := storedjson.Unmarshal(file.Data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func writeFile(path string, data any) error {
	content, err := storedjson.MarshalIndent(envelope[any]{Format: format, Data: data})
	if err != nil {
		return fmt.Errorf("encoding %s: %w", path, err)
	}
	return atomicfile.Write(path, append(content, '\n'), privateFile)
}
