-- A node outlives its machines and their models. flagged is 1 if it has a quarantine, even a
-- withheld one, and failures counts its failed deployments.
CREATE TABLE node (
	cloud    TEXT NOT NULL,
	id       TEXT NOT NULL,
	flagged  INTEGER NOT NULL,
	failures INTEGER NOT NULL,
	record   TEXT NOT NULL,
	PRIMARY KEY (cloud, id)
) STRICT;
CREATE INDEX node_flagged ON node (cloud, id) WHERE flagged = 1;
CREATE INDEX node_failing ON node (cloud, id) WHERE failures > 0;
