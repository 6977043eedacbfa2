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
INSERT INTO "approvals" VALUES('7e67e2551ef3','agent','fc46231862b89d7d82d7dddd3071d01e9ec5ef183a6617cc95f9725e7adc846f','85e1da34833bf12424b8ed9dbe1b1fddae639c13b55ec1201b44b8290ac4d19b','waiting','{"kind":"approval","outcome":"held","login":"agent","role":"default","model":"res.partner.category","method":"unlink","ids":[81],"writes":[{"model":"res.partner.category","action":"delete","ids":[81],"before":[{"id":81,"display_name":"Kept é","active":true,"color":2,"create_date":"2027-01-02 18:34:21","create_uid":[7,"Agent"],"name":"Kept é","parent_id":false,"parent_path":"81/","partner_ids":[],"write_date":"2027-01-02 18:34:21","write_uid":[7,"Agent"]}],"values":{}}],"rule":"roles.default.approve = \"*.unlink\"","policy_revision":"4a6ac83e348e","request_id":"7ce76950dfff79aa","address":"127.0.0.1","protocol":"firewall","approval":"7e67e2551ef3"}',1798914861985,1799001261985,'','');
CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    at BIGINT NOT NULL,
    login TEXT NOT NULL,
    outcome TEXT NOT NULL,
    closed_by BIGINT NOT NULL,
    body TEXT NOT NULL,
    hash TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1798914861607,'','done',0,'{"kind":"policy","outcome":"done","login":"","role":"","model":"","method":"","ids":[],"message":"policy 4a6ac83e348e is the first in force","policy_revision":"4a6ac83e348e","details":{"text":"\n[roles.default]\nhide = [\"res.partner.email\"]\nread = [\"res.*\"]\nwrite = [\"res.partner.category\"]\ndelete = [\"res.partner.category\"]\napprove = [\"*.unlink\"]\n[roles.watched]\nlogins = [\"admin\"]\nwatch = true\n"}}','2f8a076b11a7d0bde19c6b97f02c5976d1534ee9dd07f83fa69267801add1364');
INSERT INTO "audit" VALUES(2,1798914861720,'agent','committed',3,'{"kind":"write","outcome":"pending","login":"agent","role":"default","model":"res.partner.category","method":"create","ids":[],"writes":[{"model":"res.partner.category","action":"create","ids":[],"before":[],"values":{"name":"Kept"}}],"rule":"roles.default.write = \"res.partner.category\"","policy_revision":"4a6ac83e348e","request_id":"7ce76950dfff79a7","address":"127.0.0.1","protocol":"firewall","idempotency_key":"kept","server":"e80ed9cef9ef"}','33cc5f906ab57097dd06f3769e3d50ad5b003fa4594e749c09115e0978a2157e');
INSERT INTO "audit" VALUES(3,1798914861748,'agent','',0,'{"kind":"outcome","outcome":"committed","login":"agent","role":"default","model":"res.partner.category","method":"create","ids":[],"request_id":"7ce76950dfff79a7","closes":2,"created":[{"write":0,"model":"res.partner.category","ids":[81]}]}','f025fb194b3d2f4626636685b35668d7f5f4e47912ad30b582dabbab60c6199c');
INSERT INTO "audit" VALUES(4,1798914861802,'agent','committed',5,'{"kind":"write","outcome":"pending","login":"agent","role":"default","model":"res.partner.category","method":"write","ids":[81],"writes":[{"model":"res.partner.category","action":"write","ids":[81],"before":[{"id":81,"display_name":"Kept","name":"Kept"}],"values":{"name":"Kept é"}}],"rule":"roles.default.write = \"res.partner.category\"","policy_revision":"4a6ac83e348e","request_id":"7ce76950dfff79a8","address":"127.0.0.1","protocol":"firewall","server":"e80ed9cef9ef"}','326192e5547a2bad699e5f2b648c6ffa87f5985988ef912fe441f57d3f64239b');
INSERT INTO "audit" VALUES(5,1798914861847,'agent','',0,'{"kind":"outcome","outcome":"committed","login":"agent","role":"default","model":"res.partner.category","method":"write","ids":[],"request_id":"7ce76950dfff79a8","closes":4}','eaccf40ef3bd9b5a3578d21188cabfe4ea58081979ff0b01bada563aa0f54e33');
INSERT INTO "audit" VALUES(6,1798914861868,'agent','refused',0,'{"kind":"refusal","outcome":"refused","login":"agent","role":"default","model":"res.partner","method":"search","ids":[],"code":"field_hidden","message":"res.partner.email is hidden from role `default`, so it cannot be filtered on. Leave it out.","rule":"res.partner.email is named by hide = \"res.partner.email\"","policy_revision":"4a6ac83e348e","request_id":"7ce76950dfff79a9","address":"127.0.0.1","protocol":"firewall"}','8b73b6f5462ffcd3a225fbe45d5f9e744860658f62a7eceabc3e743199b87e44');
INSERT INTO "audit" VALUES(7,1798914861986,'agent','held',0,'{"kind":"approval","outcome":"held","login":"agent","role":"default","model":"res.partner.category","method":"unlink","ids":[81],"writes":[{"model":"res.partner.category","action":"delete","ids":[81],"before":[{"id":81,"display_name":"Kept é","active":true,"color":2,"create_date":"2027-01-02 18:34:21","create_uid":[7,"Agent"],"name":"Kept é","parent_id":false,"parent_path":"81/","partner_ids":[],"write_date":"2027-01-02 18:34:21","write_uid":[7,"Agent"]}],"values":{}}],"rule":"roles.default.approve = \"*.unlink\"","policy_revision":"4a6ac83e348e","request_id":"7ce76950dfff79aa","address":"127.0.0.1","protocol":"firewall","approval":"7e67e2551ef3"}','d023b58393e9f3fa0a4e8ee82a9b638b0bafa0bbfde39946aa0da79ee9df6b71');
INSERT INTO "audit" VALUES(8,1798914864251,'operator','done',0,'{"kind":"token","outcome":"done","login":"operator","role":"","model":"","method":"","ids":[],"message":"created token 6f9ac49a6dff for agent"}','dcfecfc1d0e019d9cefe02e87f80094d48234b53d1bcd4463f0e26815e8d8435');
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
INSERT INTO "call_counts" VALUES(1798912800000,'agent','approval_required',1);
INSERT INTO "call_counts" VALUES(1798912800000,'agent','field_hidden',1);
INSERT INTO "call_counts" VALUES(1798912800000,'admin','read',1);
INSERT INTO "call_counts" VALUES(1798912800000,'agent','write',2);
CREATE TABLE console_sessions (id TEXT PRIMARY KEY, login TEXT NOT NULL, expires_at BIGINT NOT NULL);
CREATE TABLE ended_sessions (id TEXT PRIMARY KEY, expires_at BIGINT NOT NULL);
CREATE TABLE head (
    seq BIGINT NOT NULL,
    at BIGINT NOT NULL,
    hash TEXT NOT NULL,
    pruned_seq BIGINT NOT NULL,
    pruned_hash TEXT NOT NULL,
    keyed_from BIGINT NOT NULL,
    seal TEXT NOT NULL
);
INSERT INTO "head" VALUES(8,1798914864251,'dcfecfc1d0e019d9cefe02e87f80094d48234b53d1bcd4463f0e26815e8d8435',0,'',1,'7db387317b8c521138e978895b8d1c55faa01418f05283a35427c28ca9373523');
CREATE TABLE idempotency_keys (
    id TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    state TEXT NOT NULL,
    entry BIGINT NOT NULL,
    receipted BIGINT NOT NULL,
    answer TEXT NOT NULL,
    at BIGINT NOT NULL
);
INSERT INTO "idempotency_keys" VALUES('b212d0a36134583316e00f792ebe456cacc4a59819c5b191d6ee4812e04b6b5b','50780c6822d5f988e96e92e6a6e4b53718ce2d8162814759729620650164b673','done',2,0,'{"results":[{"brief":81}]}',1798914861748);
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
INSERT INTO "mentions" VALUES(3,'res.partner.category',81,2,'agent','');
INSERT INTO "mentions" VALUES(4,'res.partner.category',0,4,'agent','committed');
INSERT INTO "mentions" VALUES(4,'res.partner.category',81,4,'agent','');
INSERT INTO "mentions" VALUES(6,'res.partner',0,6,'agent','refused');
INSERT INTO "mentions" VALUES(7,'res.partner.category',0,7,'agent','held');
INSERT INTO "mentions" VALUES(7,'res.partner.category',81,7,'agent','');
CREATE TABLE observations (id TEXT PRIMARY KEY, role TEXT NOT NULL, observation TEXT NOT NULL, seen_at BIGINT NOT NULL DEFAULT 0);
INSERT INTO "observations" VALUES('907df432efbd66eed13f602f777664f979c4120a32f7737249808cbcd6f8007f','watched','{"grant":{"read":"res.country"},"objection":"[model_not_allowed] Role `watched` may not read res.country. Ask the firewall''s operator to add it to the role''s `read`."}',1798848000000);
INSERT INTO "observations" VALUES('bfb4f6ae04a60dd7d4c0f9c345c98e8aa0fd953ce088344c64fa322c5a9b6e96','watched','{"grant":{"rows":1},"objection":null}',1798848000000);
CREATE TABLE servers (id TEXT PRIMARY KEY, beat BIGINT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "settings" VALUES('secret','495e99dea1d4e522a04c0467e68594f1de60b45ef2c2e053401c76862fa44b16');
INSERT INTO "settings" VALUES('policy_revision','4a6ac83e348e');
INSERT INTO "settings" VALUES('probe','937209cac16a0c5a');
CREATE TABLE store_version (version BIGINT NOT NULL);
INSERT INTO "store_version" VALUES(1);
INSERT INTO "store_version" VALUES(2);
INSERT INTO "store_version" VALUES(3);
INSERT INTO "store_version" VALUES(4);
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
, suspended_at BIGINT NOT NULL DEFAULT 0);
INSERT INTO "tokens" VALUES('6f9ac49a6dff','b44e2b6e6738e1c760e0ecb963d63b091bd66adaf5fe37bc8efb56534c3e4c7b','Unl1I_QxnsqSL86l5XF67R8-pZhkFivd44B5nNKDkUap','agent','','',7,1798914864248,4952514864247,0,0);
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
CREATE INDEX ended_sessions_by_time ON ended_sessions (expires_at);
CREATE INDEX observations_by_time ON observations (seen_at);
COMMIT;
