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
INSERT INTO "approvals" VALUES('23beabe871d6','agent','1dd1d3336c906079dd7d350ee1b28742f14f7d68d0145c0cd054f0ace214e565','cab6dabedc30124381e9ad3b247a5320cbf1c169c183495864f2a2f61c3068ae','waiting','{"kind":"approval","outcome":"held","login":"agent","role":"default","model":"res.partner.category","method":"unlink","ids":[9],"writes":[{"model":"res.partner.category","action":"delete","ids":[9],"before":[{"id":9,"display_name":"Kept é","active":true,"color":3,"create_date":"2027-01-02 10:35:06","create_uid":[7,"Agent"],"name":"Kept é","parent_id":false,"parent_path":"9/","partner_ids":[],"write_date":"2027-01-02 10:35:06","write_uid":[7,"Agent"]}],"values":{}}],"rule":"roles.default.approve = \"*.unlink\"","policy_revision":"4a6ac83e348e","request_id":"7c9ce3c0de845281","address":"127.0.0.1","protocol":"firewall","approval":"23beabe871d6"}',1798886106917,1798972506917,'','');
CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    at BIGINT NOT NULL,
    login TEXT NOT NULL,
    outcome TEXT NOT NULL,
    closed_by BIGINT NOT NULL,
    body TEXT NOT NULL,
    hash TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1798886105282,'','done',0,'{"kind":"policy","outcome":"done","login":"","role":"","model":"","method":"","ids":[],"message":"policy 4a6ac83e348e is the first in force","policy_revision":"4a6ac83e348e","details":{"text":"\n[roles.default]\nhide = [\"res.partner.email\"]\nread = [\"res.*\"]\nwrite = [\"res.partner.category\"]\ndelete = [\"res.partner.category\"]\napprove = [\"*.unlink\"]\n[roles.watched]\nlogins = [\"admin\"]\nwatch = true\n"}}','08a2837155aab4aa275d8c854a91c7e9eb100c82c35ad3e0573d2d76802f795d');
INSERT INTO "audit" VALUES(2,1798886105991,'agent','committed',3,'{"kind":"write","outcome":"pending","login":"agent","role":"default","model":"res.partner.category","method":"create","ids":[],"writes":[{"model":"res.partner.category","action":"create","ids":[],"before":[],"values":{"name":"Kept"}}],"rule":"roles.default.write = \"res.partner.category\"","policy_revision":"4a6ac83e348e","request_id":"7c9ce3c0de84527e","address":"127.0.0.1","protocol":"firewall","idempotency_key":"kept","server":"6bf9cec51e09"}','f7b762f85f799ea9985d233f1fb89e18386992cf3647c05b28a385c4fe105852');
INSERT INTO "audit" VALUES(3,1798886106154,'agent','',0,'{"kind":"outcome","outcome":"committed","login":"agent","role":"default","model":"res.partner.category","method":"create","ids":[],"request_id":"7c9ce3c0de84527e","closes":2,"created":[{"write":0,"model":"res.partner.category","ids":[9]}]}','7e54addb01de8f9669a6b5a69519389f067f38c07e8b04c40637a47f49fc7c96');
INSERT INTO "audit" VALUES(4,1798886106296,'agent','committed',5,'{"kind":"write","outcome":"pending","login":"agent","role":"default","model":"res.partner.category","method":"write","ids":[9],"writes":[{"model":"res.partner.category","action":"write","ids":[9],"before":[{"id":9,"display_name":"Kept","name":"Kept"}],"values":{"name":"Kept é"}}],"rule":"roles.default.write = \"res.partner.category\"","policy_revision":"4a6ac83e348e","request_id":"7c9ce3c0de84527f","address":"127.0.0.1","protocol":"firewall","server":"6bf9cec51e09"}','e706fcf26bd13f72fe6a28e384731cdb32e037631f2252917784c3803e01046d');
INSERT INTO "audit" VALUES(5,1798886106469,'agent','',0,'{"kind":"outcome","outcome":"committed","login":"agent","role":"default","model":"res.partner.category","method":"write","ids":[],"request_id":"7c9ce3c0de84527f","closes":4}','4426c6777f205bcada9f6ba2733475d737388a6a1489f212a6580429ea1c355e');
INSERT INTO "audit" VALUES(6,1798886106530,'agent','refused',0,'{"kind":"refusal","outcome":"refused","login":"agent","role":"default","model":"res.partner","method":"search","ids":[],"code":"field_hidden","message":"res.partner.email is hidden from role `default`, so it cannot be filtered on. Leave it out.","rule":"res.partner.email is named by hide = \"res.partner.email\"","policy_revision":"4a6ac83e348e","request_id":"7c9ce3c0de845280","address":"127.0.0.1","protocol":"firewall"}','4c6ea353d37bffc49031f0aa5e630647146619f1288d2204e227790887e75dd4');
INSERT INTO "audit" VALUES(7,1798886106921,'agent','held',0,'{"kind":"approval","outcome":"held","login":"agent","role":"default","model":"res.partner.category","method":"unlink","ids":[9],"writes":[{"model":"res.partner.category","action":"delete","ids":[9],"before":[{"id":9,"display_name":"Kept é","active":true,"color":3,"create_date":"2027-01-02 10:35:06","create_uid":[7,"Agent"],"name":"Kept é","parent_id":false,"parent_path":"9/","partner_ids":[],"write_date":"2027-01-02 10:35:06","write_uid":[7,"Agent"]}],"values":{}}],"rule":"roles.default.approve = \"*.unlink\"","policy_revision":"4a6ac83e348e","request_id":"7c9ce3c0de845281","address":"127.0.0.1","protocol":"firewall","approval":"23beabe871d6"}','6537529a53912e9585e04da13bf23eb50bffd860e82f8c7b03f852d26e6cda66');
INSERT INTO "audit" VALUES(8,1798886113884,'operator','done',0,'{"kind":"token","outcome":"done","login":"operator","role":"","model":"","method":"","ids":[],"message":"created token c890392558b5 for agent"}','ad77e8d1c737004953877223352e151ff272252c47cf6937c5c8df2031b8adc1');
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
INSERT INTO "call_counts" VALUES(1798884000000,'agent','approval_required',1);
INSERT INTO "call_counts" VALUES(1798884000000,'agent','field_hidden',1);
INSERT INTO "call_counts" VALUES(1798884000000,'admin','read',1);
INSERT INTO "call_counts" VALUES(1798884000000,'agent','write',2);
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
INSERT INTO "head" VALUES(8,1798886113884,'ad77e8d1c737004953877223352e151ff272252c47cf6937c5c8df2031b8adc1',0,'',1,'657ef738acea9f11f3b39d560df5e734a6c9c0843d24d182bab59590575b98ef');
CREATE TABLE idempotency_keys (
    id TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    state TEXT NOT NULL,
    entry BIGINT NOT NULL,
    receipted BIGINT NOT NULL,
    answer TEXT NOT NULL,
    at BIGINT NOT NULL
);
INSERT INTO "idempotency_keys" VALUES('b212d0a36134583316e00f792ebe456cacc4a59819c5b191d6ee4812e04b6b5b','436633234e88546a8e43216bd06e8a0046c0e5317c2deed714c93bf38f8c8b33','done',2,0,'{"results":[{"brief":9}]}',1798886106154);
CREATE TABLE leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, expires_at BIGINT NOT NULL);
CREATE TABLE mentions (
    link BIGINT NOT NULL,
    model TEXT NOT NULL,
    record BIGINT NOT NULL,
    entry BIGINT NOT NULL,
    login TEXT NOT NULL,
    PRIMARY KEY (link, model, record)
) WITHOUT ROWID;
INSERT INTO "mentions" VALUES(6,'res.partner',0,6,'agent');
INSERT INTO "mentions" VALUES(2,'res.partner.category',0,2,'agent');
INSERT INTO "mentions" VALUES(4,'res.partner.category',0,4,'agent');
INSERT INTO "mentions" VALUES(7,'res.partner.category',0,7,'agent');
INSERT INTO "mentions" VALUES(3,'res.partner.category',9,2,'agent');
INSERT INTO "mentions" VALUES(4,'res.partner.category',9,4,'agent');
INSERT INTO "mentions" VALUES(7,'res.partner.category',9,7,'agent');
CREATE TABLE observations (id TEXT PRIMARY KEY, role TEXT NOT NULL, observation TEXT NOT NULL);
INSERT INTO "observations" VALUES('907df432efbd66eed13f602f777664f979c4120a32f7737249808cbcd6f8007f','watched','{"grant":{"read":"res.country"},"objection":"[model_not_allowed] Role `watched` may not read res.country. Ask the firewall''s operator to add it to the role''s `read`."}');
INSERT INTO "observations" VALUES('bfb4f6ae04a60dd7d4c0f9c345c98e8aa0fd953ce088344c64fa322c5a9b6e96','watched','{"grant":{"rows":1},"objection":null}');
CREATE TABLE servers (id TEXT PRIMARY KEY, beat BIGINT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "settings" VALUES('secret','c127db1131e16f10a45642e59a4a3c02e7f485b737b74fdf80c0db234c405a72');
INSERT INTO "settings" VALUES('policy_revision','4a6ac83e348e');
CREATE TABLE store_version (version BIGINT NOT NULL);
INSERT INTO "store_version" VALUES(1);
INSERT INTO "store_version" VALUES(2);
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
INSERT INTO "tokens" VALUES('c890392558b5','37d1b4a75a696f9f5f61b838b4ca46cb9378af95cb1aab64d97fbc75a2d797f5','H835Xtfvzi3R76wmg7rAftD5r3wsKbUM3msSEAnwl0Wk','agent','','',7,1798886113868,4952486113868,0);
CREATE INDEX audit_by_time ON audit (at, seq);
CREATE INDEX audit_by_login ON audit (login, seq, outcome);
CREATE INDEX audit_by_outcome ON audit (outcome, seq, login);
CREATE INDEX mentions_by_record ON mentions (model, record, entry, login);
CREATE INDEX idempotency_keys_by_entry ON idempotency_keys (entry);
CREATE INDEX idempotency_keys_by_time ON idempotency_keys (at);
CREATE INDEX approvals_by_call ON approvals (login, fingerprint);
CREATE INDEX approvals_by_state ON approvals (state, expires_at);
CREATE INDEX approvals_by_time ON approvals (requested_at);
COMMIT;
