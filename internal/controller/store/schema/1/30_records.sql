-- An entry's position is the size of all the records up to its own, so that the
-- log can be cut to a size without being measured.
CREATE TABLE audit (
	position INTEGER PRIMARY KEY,
	model    TEXT NOT NULL,
	record   TEXT NOT NULL
) STRICT;

-- What a machine's statuses were derived from, after each change.
CREATE TABLE moment (
	model   TEXT NOT NULL,
	machine TEXT NOT NULL,
	number  INTEGER NOT NULL,
	at      INTEGER NOT NULL,
	facts   TEXT NOT NULL,
	PRIMARY KEY (model, machine, number),
	FOREIGN KEY (model, machine) REFERENCES machine ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

CREATE TABLE invitation (
	user   TEXT PRIMARY KEY,
	record TEXT NOT NULL
) STRICT;
