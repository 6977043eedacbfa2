-- UPGRADE_TIME stands for the time at which this runs.

-- Not 0 from a restore until an operator confirms the token.
ALTER TABLE tokens ADD COLUMN suspended_at BIGINT NOT NULL DEFAULT 0;

-- Web sessions that were logged out. `id` is a hash of the cookie, which is of no use after `expires_at` anyway.
CREATE TABLE ended_sessions (id TEXT PRIMARY KEY, expires_at BIGINT NOT NULL);
CREATE INDEX ended_sessions_by_time ON ended_sessions (expires_at);
-- They were settings before. No cookie lasts over seven days.
INSERT INTO ended_sessions
    SELECT SUBSTR(name, 15), UPGRADE_TIME + 604800000 FROM settings WHERE name LIKE 'session-ended:%';
DELETE FROM settings WHERE name LIKE 'session-ended:%';

ALTER TABLE observations ADD COLUMN seen_at BIGINT NOT NULL DEFAULT 0;
UPDATE observations SET seen_at = UPGRADE_TIME;
CREATE INDEX observations_by_time ON observations (seen_at);
