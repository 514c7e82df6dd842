-- The machine that has adopted an instance, even while no attempt holds that.
CREATE INDEX machine_by_adopted ON machine (record ->> '$.adopted') WHERE record ->> '$.adopted' IS NOT NULL;
