-- A charm's row lasts while an application or a unit names it.
CREATE TABLE charm (
	sha256 TEXT PRIMARY KEY,
	record TEXT NOT NULL
) STRICT;

CREATE TABLE application (
	model  TEXT NOT NULL REFERENCES model,
	name   TEXT NOT NULL,
	life   TEXT NOT NULL,
	charm  TEXT NOT NULL REFERENCES charm,
	record TEXT NOT NULL,
	PRIMARY KEY (model, name)
) STRICT;

CREATE TABLE unit (
	model       TEXT NOT NULL,
	application TEXT NOT NULL,
	number      INTEGER NOT NULL,
	machine     TEXT NOT NULL,
	life        TEXT NOT NULL,
	charm       TEXT NOT NULL REFERENCES charm,
	record      TEXT NOT NULL,
	PRIMARY KEY (model, application, number),
	FOREIGN KEY (model, application) REFERENCES application,
	FOREIGN KEY (model, machine) REFERENCES machine
) STRICT;
CREATE INDEX unit_by_machine ON unit (model, machine);
CREATE INDEX unit_by_charm ON unit (charm);
CREATE INDEX unit_dying ON unit (life) WHERE life = 'dying';

-- What a charm keeps with state-set. It may be large, and is seldom read.
CREATE TABLE unit_state (
	model       TEXT NOT NULL,
	application TEXT NOT NULL,
	number      INTEGER NOT NULL,
	record      TEXT NOT NULL,
	PRIMARY KEY (model, application, number),
	FOREIGN KEY (model, application, number) REFERENCES unit ON DELETE CASCADE
) STRICT;

-- The last things that happened to a unit.
CREATE TABLE unit_event (
	model       TEXT NOT NULL,
	application TEXT NOT NULL,
	number      INTEGER NOT NULL,
	position    INTEGER NOT NULL,
	record      TEXT NOT NULL,
	PRIMARY KEY (model, application, number, position),
	FOREIGN KEY (model, application, number) REFERENCES unit ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
