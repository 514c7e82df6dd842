package store

import (
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"
)

// schemaFiles holds a folder of SQL for each version of the schema. They build
// a new database, and bring an older snapshot up to date. A released folder
// never changes: add another.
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

func migrate(db *sql.DB) error {
	scripts, err := migrations()
	if err != nil {
		return err
	}
	var version int
	if err := db.QueryRow(`PRAGMA user_version`).Scan(&version); err != nil {
		return err
	}
	if version > len(scripts) {
		return fmt.Errorf("the state has schema %d, and this musterd knows only up to %d", version, len(scripts))
	}
	for ; version < len(scripts); version++ {
		script := fmt.Sprintf("BEGIN; %s; PRAGMA user_version = %d; COMMIT", scripts[version], version+1)
		if _, err := db.Exec(script); err != nil {
			return fmt.Errorf("migrating to schema %d: %w", version+1, err)
		}
	}
	return nil
}
