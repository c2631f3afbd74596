-- The first release left derived text in place when its sources changed. This asks a worker to look for such text once.
INSERT INTO server_settings (name, value) SELECT 'recheck', '' WHERE EXISTS (SELECT 1 FROM records);
