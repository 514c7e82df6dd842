CREATE TABLE greeting (
	name   TEXT PRIMARY KEY,
	record TEXT NOT NULL
) STRICT;
INSERT INTO greeting (name, record) SELECT name, '{}' FROM model;
