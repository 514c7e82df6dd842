-- Each table keeps a record as JSON, beside the columns that it is found by.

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
