-- The machines on enrolled hosts.
CREATE INDEX machine_by_cloud ON machine (record ->> '$.cloud');
