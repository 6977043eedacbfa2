-- One script for SQLite and PostgreSQL. Times are milliseconds since 1970, in UTC.
-- SEQUENCE_TYPE and CLUSTERED stand for the two things that the engines spell differently.

-- `body` is what the hash covers. The other columns repeat parts of it for searching, and are verified against it.
CREATE TABLE audit (
    seq SEQUENCE_TYPE PRIMARY KEY,
    at BIGINT NOT NULL,
    login TEXT NOT NULL,
    outcome TEXT NOT NULL,
    closed_by BIGINT NOT NULL,
    body TEXT NOT NULL,
    hash TEXT NOT NULL
);
CREATE INDEX audit_by_time ON audit (at, seq);
CREATE INDEX audit_by_login ON audit (login, seq, outcome);
CREATE INDEX audit_by_outcome ON audit (outcome, seq, login);

-- The models and records that each link names. Record 0 stands for the model as a whole.
CREATE TABLE mentions (
    link BIGINT NOT NULL,
    model TEXT NOT NULL,
    record BIGINT NOT NULL,
    entry BIGINT NOT NULL,
    login TEXT NOT NULL,
    PRIMARY KEY (link, model, record)
) CLUSTERED;
CREATE INDEX mentions_by_record ON mentions (model, record, entry, login);

-- A single row. Whoever appends to the audit locks it first.
CREATE TABLE head (
    seq BIGINT NOT NULL,
    at BIGINT NOT NULL,
    hash TEXT NOT NULL,
    pruned_seq BIGINT NOT NULL,
    pruned_hash TEXT NOT NULL,
    keyed_from BIGINT NOT NULL,
    seal TEXT NOT NULL
);

CREATE TABLE idempotency_keys (
    id TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    state TEXT NOT NULL,
    entry BIGINT NOT NULL,
    receipted BIGINT NOT NULL,
    answer TEXT NOT NULL,
    at BIGINT NOT NULL
);
CREATE INDEX idempotency_keys_by_entry ON idempotency_keys (entry);
CREATE INDEX idempotency_keys_by_time ON idempotency_keys (at);

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    login TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    digest TEXT NOT NULL,
    state TEXT NOT NULL,
    event TEXT NOT NULL,
    requested_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    decided_by TEXT NOT NULL,
    reason TEXT NOT NULL
);
CREATE INDEX approvals_by_call ON approvals (login, fingerprint);
CREATE INDEX approvals_by_state ON approvals (state, expires_at);
CREATE INDEX approvals_by_time ON approvals (requested_at);

CREATE TABLE leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, expires_at BIGINT NOT NULL);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    sealed_key TEXT NOT NULL,
    login TEXT NOT NULL,
    role TEXT NOT NULL,
    label TEXT NOT NULL,
    uid BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked_at BIGINT NOT NULL
);

CREATE TABLE budgets (
    hour BIGINT NOT NULL,
    login TEXT NOT NULL,
    rows_read BIGINT NOT NULL,
    writes BIGINT NOT NULL,
    PRIMARY KEY (hour, login)
) CLUSTERED;

CREATE TABLE call_counts (
    hour BIGINT NOT NULL,
    login TEXT NOT NULL,
    decision TEXT NOT NULL,
    calls BIGINT NOT NULL,
    PRIMARY KEY (hour, decision, login)
) CLUSTERED;

CREATE TABLE observations (id TEXT PRIMARY KEY, role TEXT NOT NULL, observation TEXT NOT NULL);

CREATE TABLE servers (id TEXT PRIMARY KEY, beat BIGINT NOT NULL);

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
