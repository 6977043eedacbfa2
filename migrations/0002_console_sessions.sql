-- `id` is a hash of the cookie, so a copy of the store signs nobody in.
CREATE TABLE console_sessions (id TEXT PRIMARY KEY, login TEXT NOT NULL, expires_at BIGINT NOT NULL);
