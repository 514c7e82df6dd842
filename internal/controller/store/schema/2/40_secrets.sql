-- Every foreign key here cascades, so that no removal of a model, an application, a unit or a relation can fail.

-- application is null for a user's secret, and number unless a unit owns it.
CREATE TABLE secret (
	model       TEXT NOT NULL REFERENCES model ON DELETE CASCADE,
	id          TEXT NOT NULL,
	owner       TEXT NOT NULL,
	application TEXT,
	number      INTEGER,
	label       TEXT NOT NULL,
	latest      INTEGER NOT NULL,
	size        INTEGER NOT NULL,
	has_hooks   INTEGER NOT NULL,
	record      TEXT NOT NULL,
	PRIMARY KEY (model, id),
	FOREIGN KEY (model, application) REFERENCES application ON DELETE CASCADE,
	FOREIGN KEY (model, application, number) REFERENCES unit ON DELETE CASCADE
) STRICT;
CREATE INDEX secret_by_unit ON secret (model, application, number);
CREATE INDEX secret_by_owner ON secret (model, owner, has_hooks);
CREATE INDEX secret_by_label ON secret (model, label);

CREATE TABLE secret_content (
	model    TEXT NOT NULL,
	secret   TEXT NOT NULL,
	revision INTEGER NOT NULL,
	record   TEXT NOT NULL,
	PRIMARY KEY (model, secret, revision),
	FOREIGN KEY (model, secret) REFERENCES secret ON DELETE CASCADE
) STRICT;

-- relation is null for a user's secret. scope is the same with -1 for null, which a primary key cannot hold.
CREATE TABLE secret_grant (
	model       TEXT NOT NULL,
	secret      TEXT NOT NULL,
	party       TEXT NOT NULL,
	scope       INTEGER NOT NULL,
	relation    INTEGER,
	application TEXT NOT NULL,
	number      INTEGER,
	record      TEXT NOT NULL,
	PRIMARY KEY (model, secret, party, scope),
	FOREIGN KEY (model, secret) REFERENCES secret ON DELETE CASCADE,
	FOREIGN KEY (model, relation) REFERENCES relation ON DELETE CASCADE,
	FOREIGN KEY (model, application) REFERENCES application ON DELETE CASCADE,
	FOREIGN KEY (model, application, number) REFERENCES unit ON DELETE CASCADE
) STRICT;
CREATE INDEX secret_grant_by_relation ON secret_grant (model, relation);
CREATE INDEX secret_grant_by_unit ON secret_grant (model, application, number);

CREATE TABLE secret_reader (
	model       TEXT NOT NULL,
	secret      TEXT NOT NULL,
	unit        TEXT NOT NULL,
	application TEXT NOT NULL,
	number      INTEGER NOT NULL,
	revision    INTEGER NOT NULL,
	told        INTEGER NOT NULL,
	label       TEXT NOT NULL,
	record      TEXT NOT NULL,
	PRIMARY KEY (model, secret, unit),
	FOREIGN KEY (model, secret) REFERENCES secret ON DELETE CASCADE,
	FOREIGN KEY (model, application, number) REFERENCES unit ON DELETE CASCADE
) STRICT;
CREATE INDEX secret_reader_by_name ON secret_reader (model, unit);
CREATE INDEX secret_reader_by_unit ON secret_reader (model, application, number);
CREATE INDEX secret_reader_by_revision ON secret_reader (model, secret, revision);
CREATE INDEX secret_reader_by_label ON secret_reader (model, application, label);
