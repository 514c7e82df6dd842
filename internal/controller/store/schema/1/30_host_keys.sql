-- The SSH host keys that a machine's agent reported. They are kept apart from
-- the machine's record, which is read far more often.
CREATE TABLE host_keys (
	model   TEXT NOT NULL,
	machine TEXT NOT NULL,
	record  TEXT NOT NULL,
	PRIMARY KEY (model, machine),
	FOREIGN KEY (model, machine) REFERENCES machine (model, id) ON DELETE CASCADE
) STRICT;
