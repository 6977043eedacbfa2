-- An index for each combination of login, model and outcome, so that a search reads only what it finds.
-- Pending writes are few, and stay out of them: an entry is then filed once, not filed and moved.

-- `outcome` repeats the link's for record 0, and is empty for the others.
CREATE TABLE mentions_with_outcome (
    link BIGINT NOT NULL,
    model TEXT NOT NULL,
    record BIGINT NOT NULL,
    entry BIGINT NOT NULL,
    login TEXT NOT NULL,
    outcome TEXT NOT NULL,
    PRIMARY KEY (link, model, record)
) CLUSTERED;
INSERT INTO mentions_with_outcome
    SELECT link, model, record, entry, mentions.login, CASE record WHEN 0 THEN COALESCE(audit.outcome, '') ELSE '' END
    FROM mentions LEFT JOIN audit ON seq = link;
DROP TABLE mentions;
ALTER TABLE mentions_with_outcome RENAME TO mentions;
CREATE INDEX mentions_by_record ON mentions (model, record, entry, login) WHERE record <> 0;
CREATE INDEX mentions_by_model ON mentions (model, outcome, entry) WHERE outcome <> '' AND outcome <> 'pending';
CREATE INDEX mentions_by_login ON mentions (login, model, outcome, entry) WHERE outcome <> '' AND outcome <> 'pending';

DROP INDEX audit_by_login;
CREATE INDEX audit_by_login ON audit (login, outcome, seq) WHERE outcome <> '' AND outcome <> 'pending';
