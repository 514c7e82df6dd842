-- The machines and users that the latest rotation of the CA has to move. Once it has
-- finished, only those that it left behind. No foreign key: readers skip whoever has gone.
CREATE TABLE ca_holder (
	id     TEXT PRIMARY KEY,
	state  TEXT NOT NULL,
	record TEXT NOT NULL
) STRICT;
CREATE INDEX ca_holder_by_state ON ca_holder (state);

-- The digest of each key that was certified without a token, and so is in no attempt or invitation.
CREATE TABLE holder_key (
	id     TEXT PRIMARY KEY,
	record TEXT NOT NULL
) STRICT;
