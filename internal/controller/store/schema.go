package store

import (
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/juju/errors"
)

// schemaFiles holds a folder of SQL for each format. The first builds a new
// database, and each of the others runs when a command raises the format. A
// released folder never changes: add another.
//
//go:embed schema
var schemaFiles embed.FS

// migrations returns the script of each version, from 1.
func migrations() ([]string, error) {
	var scripts []string
	for {
		names, err := fs.Glob(schemaFiles, fmt.Sprintf("schema/%d/*.sql", len(scripts)+1))
		if err != nil || len(names) == 0 {
			return scripts, err
		}
		var script strings.Builder
		for _, name := range names {
			content, err := schemaFiles.ReadFile(name)
			if err != nil {
				return nil, err
			}
			script.Write(content)
		}
		scripts = append(scripts, script.String())
	}
}

// migrate gives an empty database the first format, and leaves any other as it
// is: until the log says otherwise, an older release may have to read it.
func migrate(db *sql.DB) error {
	scripts, err := migrations()
	if err != nil {
		return err
	}
	var format int
	switch err := db.QueryRow(`PRAGMA user_version`).Scan(&format); {
	case err != nil:
		return err
	case format > len(scripts):
		return errors.Errorf("the state has format %d, and this musterd knows only up to %d", format, len(scripts))
	case format > 0:
		return nil
	}
	if _, err := db.Exec(fmt.Sprintf("BEGIN; %s; PRAGMA user_version = 1; COMMIT", scripts[0])); err != nil {
		return errors.Annotate(err, "creating the schema")
	}
	return nil
}
