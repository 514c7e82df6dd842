-- A peer relation has the one application in both columns.
CREATE TABLE relation (
	model    TEXT NOT NULL REFERENCES model,
	id       INTEGER NOT NULL,
	provider TEXT NOT NULL,
	requirer TEXT NOT NULL,
	life     TEXT NOT NULL,
	record   TEXT NOT NULL,
	PRIMARY KEY (model, id),
	FOREIGN KEY (model, provider) REFERENCES application,
	FOREIGN KEY (model, requirer) REFERENCES application
) STRICT;
CREATE INDEX relation_by_provider ON relation (model, provider);
CREATE INDEX relation_by_requirer ON relation (model, requirer);
CREATE INDEX relation_dying ON relation (life) WHERE life = 'dying';

-- No foreign key to unit: a unit's data outlives it.
CREATE TABLE relation_data (
	model       TEXT NOT NULL,
	relation    INTEGER NOT NULL,
	owner       TEXT NOT NULL,
	application TEXT NOT NULL,
	principal   TEXT NOT NULL,
	standing    TEXT NOT NULL,
	sequence    INTEGER NOT NULL,
	record      TEXT NOT NULL,
	PRIMARY KEY (model, relation, owner),
	FOREIGN KEY (model, relation) REFERENCES relation ON DELETE CASCADE
) STRICT;
CREATE INDEX relation_data_by_sequence ON relation_data (model, relation, application, sequence);
CREATE INDEX relation_data_by_principal ON relation_data (model, relation, application, principal, sequence);
CREATE INDEX relation_data_by_standing ON relation_data (model, relation, standing, application, sequence);
