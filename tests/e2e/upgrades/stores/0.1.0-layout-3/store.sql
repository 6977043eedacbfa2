BEGIN TRANSACTION;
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
INSERT INTO "approvals" VALUES('199c75c64492','agent','3d3693264cb6b01b6edc68df8ea59bf68737bae8c40dba9443bd77e072b782df','96ac15848822d19e11ad8987f95c5410d8c35ab27e363021b9939da412f755c0','waiting','{"kind":"approval","outcome":"held","login":"agent","role":"default","model":"res.partner.category","method":"unlink","ids":[8],"writes":[{"model":"res.partner.category","action":"delete","ids":[8],"before":[{"id":8,"display_name":"Kept é","active":true,"color":1,"create_date":"2027-01-02 13:50:18","create_uid":[7,"Agent"],"name":"Kept é","parent_id":false,"parent_path":"8/","partner_ids":[],"write_date":"2027-01-02 13:50:18","write_uid":[7,"Agent"]}],"values":{}}],"rule":"roles.default.approve = \"*.unlink\"","policy_revision":"4a6ac83e348e","request_id":"4203fff384b738c5","address":"127.0.0.1","protocol":"firewall","approval":"199c75c64492"}',1798897818752,1798984218752,'','');
CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    at BIGINT NOT NULL,
    login TEXT NOT NULL,
    outcome TEXT NOT NULL,
    closed_by BIGINT NOT NULL,
    body TEXT NOT NULL,
    hash TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1798897818157,'','done',0,'{"kind":"policy","outcome":"done","login":"","role":"","model":"","method":"","ids":[],"message":"policy 4a6ac83e348e is the first in force","policy_revision":"4a6ac83e348e","details":{"text":"\n[roles.default]\nhide = [\"res.partner.email\"]\nread = [\"res.*\"]\nwrite = [\"res.partner.category\"]\ndelete = [\"res.partner.category\"]\napprove = [\"*.unlink\"]\n[roles.watched]\nlogins = [\"admin\"]\nwatch = true\n"}}','55c646ccd68f9809dfd56c119b1b6fe27acfb4b5108cc0586024c61214376093');
INSERT INTO "audit" VALUES(2,1798897818223,'agent','committed',3,'{"kind":"write","outcome":"pending","login":"agent","role":"default","model":"res.partner.category","method":"create","ids":[],"writes":[{"model":"res.partner.category","action":"create","ids":[],"before":[],"values":{"name":"Kept"}}],"rule":"roles.default.write = \"res.partner.category\"","policy_revision":"4a6ac83e348e","request_id":"4203fff384b738c2","address":"127.0.0.1","protocol":"firewall","idempotency_key":"kept","server":"6b696689164c"}','670be475ca515320ca9845e9ce69fa803f590fd31f8aeff8bf7f5f1b18e0ba7f');
INSERT INTO "audit" VALUES(3,1798897818682,'agent','',0,'{"kind":"outcome","outcome":"committed","login":"agent","role":"default","model":"res.partner.category","method":"create","ids":[],"request_id":"4203fff384b738c2","closes":2,"created":[{"write":0,"model":"res.partner.category","ids":[8]}]}','c5639936054a21938a4df5c3f15bf10963025b724a7ebdf97644699c7086c6ae');
INSERT INTO "audit" VALUES(4,1798897818699,'agent','committed',5,'{"kind":"write","outcome":"pending","login":"agent","role":"default","model":"res.partner.category","method":"write","ids":[8],"writes":[{"model":"res.partner.category","action":"write","ids":[8],"before":[{"id":8,"display_name":"Kept","name":"Kept"}],"values":{"name":"Kept é"}}],"rule":"roles.default.write = \"res.partner.category\"","policy_revision":"4a6ac83e348e","request_id":"4203fff384b738c3","address":"127.0.0.1","protocol":"firewall","server":"6b696689164c"}','34e8a5c8192df3c23ba00905a5dde96f29a85f7cecfc259ba4a8f8c0a7055aee');
INSERT INTO "audit" VALUES(5,1798897818714,'agent','',0,'{"kind":"outcome","outcome":"committed","login":"agent","role":"default","model":"res.partner.category","method":"write","ids":[],"request_id":"4203fff384b738c3","closes":4}','e4cf7a56d1ad3c9568ff74049e0aba7a52587f3a004dffe7a3a42fb31d6e0477');
INSERT INTO "audit" VALUES(6,1798897818721,'agent','refused',0,'{"kind":"refusal","outcome":"refused","login":"agent","role":"default","model":"res.partner","method":"search","ids":[],"code":"field_hidden","message":"res.partner.email is hidden from role `default`, so it cannot be filtered on. Leave it out.","rule":"res.partner.email is named by hide = \"res.partner.email\"","policy_revision":"4a6ac83e348e","request_id":"4203fff384b738c4","address":"127.0.0.1","protocol":"firewall"}','169a54ac4c02207d56df40ece82982190d9099887ee7befa90861d34afe4936f');
INSERT INTO "audit" VALUES(7,1798897818752,'agent','held',0,'{"kind":"approval","outcome":"held","login":"agent","role":"default","model":"res.partner.category","method":"unlink","ids":[8],"writes":[{"model":"res.partner.category","action":"delete","ids":[8],"before":[{"id":8,"display_name":"Kept é","active":true,"color":1,"create_date":"2027-01-02 13:50:18","create_uid":[7,"Agent"],"name":"Kept é","parent_id":false,"parent_path":"8/","partner_ids":[],"write_date":"2027-01-02 13:50:18","write_uid":[7,"Agent"]}],"values":{}}],"rule":"roles.default.approve = \"*.unlink\"","policy_revision":"4a6ac83e348e","request_id":"4203fff384b738c5","address":"127.0.0.1","protocol":"firewall","approval":"199c75c64492"}','e38b99623ccdf11ceb9209a7242b6dfe29e57fe2e060b9d7c852d6690fe5949d');
INSERT INTO "audit" VALUES(8,1798897819538,'operator','done',0,'{"kind":"token","outcome":"done","login":"operator","role":"","model":"","method":"","ids":[],"message":"created token 5af69587e326 for agent"}','7442dd5fe9df2490b8c6c23ee86f4ea9aa52c4242ac61e4c4c129af00f1f9a97');
CREATE TABLE budgets (
    hour BIGINT NOT NULL,
    login TEXT NOT NULL,
    rows_read BIGINT NOT NULL,
    writes BIGINT NOT NULL,
    PRIMARY KEY (hour, login)
) WITHOUT ROWID;
CREATE TABLE call_counts (
    hour BIGINT NOT NULL,
    login TEXT NOT NULL,
    decision TEXT NOT NULL,
    calls BIGINT NOT NULL,
    PRIMARY KEY (hour, decision, login)
) WITHOUT ROWID;
INSERT INTO "call_counts" VALUES(1798894800000,'agent','approval_required',1);
INSERT INTO "call_counts" VALUES(1798894800000,'agent','field_hidden',1);
INSERT INTO "call_counts" VALUES(1798894800000,'admin','read',1);
INSERT INTO "call_counts" VALUES(1798894800000,'agent','write',2);
CREATE TABLE console_sessions (id TEXT PRIMARY KEY, login TEXT NOT NULL, expires_at BIGINT NOT NULL);
CREATE TABLE head (
    seq BIGINT NOT NULL,
    at BIGINT NOT NULL,
    hash TEXT NOT NULL,
    pruned_seq BIGINT NOT NULL,
    pruned_hash TEXT NOT NULL,
    keyed_from BIGINT NOT NULL,
    seal TEXT NOT NULL
);
INSERT INTO "head" VALUES(8,1798897819538,'7442dd5fe9df2490b8c6c23ee86f4ea9aa52c4242ac61e4c4c129af00f1f9a97',0,'',1,'0cce9ad69c18db5ae3984b679243e0ad791a3c8d093e1f9bcf2a6c6518bf16e3');
CREATE TABLE idempotency_keys (
    id TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    state TEXT NOT NULL,
    entry BIGINT NOT NULL,
    receipted BIGINT NOT NULL,
    answer TEXT NOT NULL,
    at BIGINT NOT NULL
);
INSERT INTO "idempotency_keys" VALUES('b212d0a36134583316e00f792ebe456cacc4a59819c5b191d6ee4812e04b6b5b','97c5ff1ffe8c8454c56e9c7f2e68544d7f689cb866e90c6e0e22532ba0159566','done',2,0,'{"results":[{"brief":8}]}',1798897818682);
CREATE TABLE leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, expires_at BIGINT NOT NULL);
CREATE TABLE "mentions" (
    link BIGINT NOT NULL,
    model TEXT NOT NULL,
    record BIGINT NOT NULL,
    entry BIGINT NOT NULL,
    login TEXT NOT NULL,
    outcome TEXT NOT NULL,
    PRIMARY KEY (link, model, record)
) WITHOUT ROWID;
INSERT INTO "mentions" VALUES(2,'res.partner.category',0,2,'agent','committed');
INSERT INTO "mentions" VALUES(3,'res.partner.category',8,2,'agent','');
INSERT INTO "mentions" VALUES(4,'res.partner.category',0,4,'agent','committed');
INSERT INTO "mentions" VALUES(4,'res.partner.category',8,4,'agent','');
INSERT INTO "mentions" VALUES(6,'res.partner',0,6,'agent','refused');
INSERT INTO "mentions" VALUES(7,'res.partner.category',0,7,'agent','held');
INSERT INTO "mentions" VALUES(7,'res.partner.category',8,7,'agent','');
CREATE TABLE observations (id TEXT PRIMARY KEY, role TEXT NOT NULL, observation TEXT NOT NULL);
INSERT INTO "observations" VALUES('907df432efbd66eed13f602f777664f979c4120a32f7737249808cbcd6f8007f','watched','{"grant":{"read":"res.country"},"objection":"[model_not_allowed] Role `watched` may not read res.country. Ask the firewall''s operator to add it to the role''s `read`."}');
INSERT INTO "observations" VALUES('bfb4f6ae04a60dd7d4c0f9c345c98e8aa0fd953ce088344c64fa322c5a9b6e96','watched','{"grant":{"rows":1},"objection":null}');
CREATE TABLE servers (id TEXT PRIMARY KEY, beat BIGINT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "settings" VALUES('secret','95696a353928f33c26c19cecc10225801b3bf654b7a4151b56c2455052f2c8cf');
INSERT INTO "settings" VALUES('policy_revision','4a6ac83e348e');
CREATE TABLE store_version (version BIGINT NOT NULL);
INSERT INTO "store_version" VALUES(1);
INSERT INTO "store_version" VALUES(2);
INSERT INTO "store_version" VALUES(3);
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
INSERT INTO "tokens" VALUES('5af69587e326','8dd922f1122b86abe44411c7b639a98e798b64e1d7f9817d7a2b354c9c8f257f','nQ1W9EYC3THLQO68O8G23uwrAOgA6Zn4AorJ3gKyG-I2','agent','','',7,1798897819538,4952497819538,0);
CREATE INDEX audit_by_time ON audit (at, seq);
CREATE INDEX audit_by_outcome ON audit (outcome, seq, login);
CREATE INDEX idempotency_keys_by_entry ON idempotency_keys (entry);
CREATE INDEX idempotency_keys_by_time ON idempotency_keys (at);
CREATE INDEX approvals_by_call ON approvals (login, fingerprint);
CREATE INDEX approvals_by_state ON approvals (state, expires_at);
CREATE INDEX approvals_by_time ON approvals (requested_at);
CREATE INDEX mentions_by_record ON mentions (model, record, entry, login) WHERE record <> 0;
CREATE INDEX mentions_by_model ON mentions (model, outcome, entry) WHERE outcome <> '' AND outcome <> 'pending';
CREATE INDEX mentions_by_login ON mentions (login, model, outcome, entry) WHERE outcome <> '' AND outcome <> 'pending';
CREATE INDEX audit_by_login ON audit (login, outcome, seq) WHERE outcome <> '' AND outcome <> 'pending';
COMMIT;
