package store

import (
	"database/sql"
	"fmt"
)

// migrations build the schema, and bring an older snapshot up to date. A
// released entry never changes: add another.
//
// Each table keeps a record as JSON, beside the columns that it is found by.
var migrations = []string{`
CREATE TABLE singleton (
	name   TEXT PRIMARY KEY,
	record TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE cloud (
	name   TEXT PRIMARY KEY,
	record TEXT NOT NULL
) STRICT;

CREATE TABLE model (
	uuid   TEXT PRIMARY KEY,
	name   TEXT NOT NULL UNIQUE,
	cloud  TEXT NOT NULL REFERENCES cloud,
	record TEXT NOT NULL
) STRICT;

-- The next number for a model's machines (host '') or a host's containers.
CREATE TABLE sequence (
	model TEXT NOT NULL REFERENCES model ON DELETE CASCADE,
	host  TEXT NOT NULL,
	next  INTEGER NOT NULL,
	PRIMARY KEY (model, host)
) STRICT, WITHOUT ROWID;

CREATE TABLE machine (
	model      TEXT NOT NULL REFERENCES model,
	id         TEXT NOT NULL,
	host       TEXT NOT NULL,
	life       TEXT NOT NULL,
	controller INTEGER NOT NULL,
	record     TEXT NOT NULL,
	PRIMARY KEY (model, id)
) STRICT;
CREATE INDEX machine_by_host ON machine (model, host);
CREATE INDEX machine_by_life ON machine (life);
CREATE INDEX machine_controllers ON machine (controller) WHERE controller = 1;

-- No foreign key to machine: a claim outlives its machine.
CREATE TABLE attempt (
	claim    TEXT PRIMARY KEY,
	model    TEXT NOT NULL,
	machine  TEXT NOT NULL,
	number   INTEGER NOT NULL,
	cloud    TEXT NOT NULL,
	phase    TEXT NOT NULL,
	reserves TEXT,
	record   TEXT NOT NULL
) STRICT;
CREATE INDEX attempt_by_machine ON attempt (model, machine, number);
CREATE INDEX attempt_by_node ON attempt (cloud, reserves) WHERE reserves IS NOT NULL;

-- How many open attempts a model has in each zone and place.
CREATE TABLE spread (
	model TEXT NOT NULL,
	zone  TEXT NOT NULL,
	place TEXT NOT NULL,
	count INTEGER NOT NULL,
	PRIMARY KEY (model, zone, place)
) STRICT, WITHOUT ROWID;

CREATE TABLE user (
	name   TEXT PRIMARY KEY,
	record TEXT NOT NULL
) STRICT;

CREATE TABLE binary (
	name   TEXT NOT NULL,
	arch   TEXT NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (name, arch)
) STRICT;

CREATE TABLE retired_member (
	id TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

CREATE TABLE request (
	sequence INTEGER PRIMARY KEY,
	user     TEXT NOT NULL,
	id       TEXT NOT NULL,
	kind     TEXT NOT NULL,
	record   TEXT NOT NULL,
	UNIQUE (user, id, kind)
) STRICT;
`}

func migrate(db *sql.DB) error {
	var version int
	if err := db.QueryRow(`PRAGMA user_version`).Scan(&version); err != nil {
		return err
	}
	if version > len(migrations) {
		return fmt.Errorf("the state has schema %d, and this musterd knows only up to %d", version, len(migrations))
	}
	for ; version < len(migrations); version++ {
		script := fmt.Sprintf("BEGIN; %s; PRAGMA user_version = %d; COMMIT", migrations[version], version+1)
		if _, err := db.Exec(script); err != nil {
			return fmt.Errorf("migrating to schema %d: %w", version+1, err)
		}
	}
	return nil
}
