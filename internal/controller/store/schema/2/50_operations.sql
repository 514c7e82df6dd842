-- "finished" counts a model's operations in the order that they ended, and is NULL until then.
-- "size" is that of the parameters, and of the tasks' records, messages and output.
CREATE TABLE operation (
	model    TEXT NOT NULL REFERENCES model ON DELETE CASCADE,
	id       INTEGER NOT NULL,
	finished INTEGER,
	size     INTEGER NOT NULL,
	record   TEXT NOT NULL,
	PRIMARY KEY (model, id)
) STRICT;

-- Parameters and output may be large, and no listing reads them.
CREATE TABLE operation_params (
	model     TEXT NOT NULL,
	operation INTEGER NOT NULL,
	record    TEXT NOT NULL,
	PRIMARY KEY (model, operation),
	FOREIGN KEY (model, operation) REFERENCES operation ON DELETE CASCADE
) STRICT;

-- No foreign key to unit or machine: a task outlives its target.
CREATE TABLE task (
	model     TEXT NOT NULL,
	id        INTEGER NOT NULL,
	operation INTEGER NOT NULL,
	ended     INTEGER NOT NULL,
	record    TEXT NOT NULL,
	PRIMARY KEY (model, id),
	FOREIGN KEY (model, operation) REFERENCES operation ON DELETE CASCADE
) STRICT;
CREATE INDEX task_by_operation ON task (model, operation, ended);

CREATE TABLE task_output (
	model  TEXT NOT NULL,
	task   INTEGER NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (model, task),
	FOREIGN KEY (model, task) REFERENCES task ON DELETE CASCADE
) STRICT;

CREATE TABLE task_message (
	model    TEXT NOT NULL,
	task     INTEGER NOT NULL,
	position INTEGER NOT NULL,
	record   TEXT NOT NULL,
	PRIMARY KEY (model, task, position),
	FOREIGN KEY (model, task) REFERENCES task ON DELETE CASCADE
) STRICT;
