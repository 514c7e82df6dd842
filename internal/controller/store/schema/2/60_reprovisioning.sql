-- The machines that are being reprovisioned, by the node or the place that each had.
CREATE INDEX machine_by_former_node ON machine (record ->> '$.reprovisioning.from.ID')
	WHERE record ->> '$.reprovisioning.from.ID' IS NOT NULL;
