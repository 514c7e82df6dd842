-- The user data of groups in a fleet file. A machine's record names one by its digest.
CREATE TABLE user_data (
	model  TEXT NOT NULL REFERENCES model ON DELETE CASCADE,
	digest TEXT NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (model, digest)
) STRICT;

-- The machines that have a placement, and have yet to claim a node.
CREATE INDEX machine_awaiting_place ON machine (model)
	WHERE record -> '$.placement' IS NOT NULL AND record -> '$.claim' IS NULL;
