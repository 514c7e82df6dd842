package clientstore

import (
	"bytes"
	"encoding/json"
	"os"

	"github.com/juju/errors"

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
		return errors.Annotatef(err, "%s is damaged", path)
	}
	switch {
	case file.Format > format:
		return errors.Errorf("%s has format %d, and this muster reads up to format %d; use a newer muster", path, file.Format, format)
	case file.Format < 1:
		return errors.Errorf("%s is damaged: it has no format version", path)
	}
	return errors.Annotatef(storedjson.Unmarshal(file.Data, into), "%s is damaged", path)
}

func writeFile(path string, data any) error {
	content, err := storedjson.MarshalIndent(envelope[any]{Format: format, Data: data})
	if err != nil {
		return errors.Annotatef(err, "encoding %s", path)
	}
	return atomicfile.Write(path, append(content, '\n'), privateFile)
}
