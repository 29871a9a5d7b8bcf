-- A gateway's database as the first release wrote it. Later releases must open it, so never change this file.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE bodies (message INTEGER PRIMARY KEY, raw BLOB NOT NULL);
INSERT INTO "bodies" VALUES(1,X'52656365697665643A2066726F6D20636C69656E742E7465737420285B3132372E302E302E315D290A09627920676174657761792E746573742028616E74696C61622920776974682045534D5450206964206D310A09666F72203C616E6E40736974652E746573743E3B204D6F6E2C203034204A616E20323032372031303A31323A3236202D303030300A46726F6D3A2073656E646572406F7574736964652E746573740A5375626A6563743A206D696E757465730A0A41747461636865642E0A');
INSERT INTO "bodies" VALUES(2,X'52656365697665643A2066726F6D20636C69656E742E7465737420285B3132372E302E302E315D290A09627920676174657761792E746573742028616E74696C61622920776974682045534D5450206964206D320A09666F72203C616E6E40736974652E746573743E3B204D6F6E2C203034204A616E20323032372031303A31323A3236202D303030300A46726F6D3A2073656E646572406F7574736964652E746573740A5375626A6563743A206F666665720A0A427579206E6F772E0A');
INSERT INTO "bodies" VALUES(3,X'52656365697665643A2066726F6D20636C69656E742E7465737420285B3132372E302E302E315D290A09627920676174657761792E746573742028616E74696C61622920776974682045534D5450206964206D330A09666F72203C626F6240736974652E746573743E3B204D6F6E2C203034204A616E20323032372031303A31323A3237202D303030300A46726F6D3A2073656E646572406F7574736964652E746573740A5375626A6563743A206C756E63680A0A4174206E6F6F6E3F0A');
CREATE TABLE contestants (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
INSERT INTO "contestants" VALUES(1,'box');
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "facts" VALUES('identity','{"protocol": "gateway", "filters": {}, "products": {"box": {"spam_header": "Verdict: junk", "ham_header": null, "score": null}}, "training corpus": null, "scoring": {"fp_weight": 3.0, "fp_cost": 50.0, "criticality": {"personal": 10.0, "reply": 10.0, "list": 1.0, "newsletter": 1.0, "other": 3.0}, "recoverability": {"rescued": 0.1, "left": 1.0, "rejected": 1.0, "dropped": 10.0}, "late_rescue": "1d", "awards": {"silver_tp_rate": 0.9, "silver_fp_rate": 0.01, "gold_tp_rate": 0.96, "gold_fp_rate": 0.002, "platinum_tp_rate": 0.99, "platinum_fp_rate": 0.0005}}, "gateway.wait": "1h", "gateway.audit": 0.0}');
INSERT INTO "facts" VALUES('log headers','{"box": {"demo": null}}');
INSERT INTO "facts" VALUES('secret','"a sample has no secret"');
INSERT INTO "facts" VALUES('forward','"127.0.0.1:2527"');
CREATE TABLE labels (message INTEGER PRIMARY KEY, label TEXT NOT NULL);
INSERT INTO "labels" VALUES(1,'ham');
INSERT INTO "labels" VALUES(2,'spam');
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    client_ip TEXT NOT NULL,
    helo TEXT NOT NULL,
    sender TEXT NOT NULL,
    recipients TEXT NOT NULL,  -- JSON
    message_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    digest BLOB,               -- of the body, unless that is empty
    rule TEXT,                 -- the site rule that makes it spam
    sampled INTEGER NOT NULL   -- drawn on arrival: a person checks its automatic label
);
INSERT INTO "messages" VALUES(1,1.79905754691128182414e+09,'127.0.0.1','client.test','sender@outside.test','["ann@site.test"]','','personal',X'0E97FE4C6ED2A61CADA5F6536BD736A8D6EDDD63A80A298D0587E6F1C8845822',NULL,0);
INSERT INTO "messages" VALUES(2,1.79905754698083019263e+09,'127.0.0.1','client.test','sender@outside.test','["ann@site.test"]','','personal',X'41962B75AD300B8DFA3EEABE269A715E7D0837F431C4F0B67A29E5F151D39678',NULL,0);
INSERT INTO "messages" VALUES(3,1.79905754711592078204e+09,'127.0.0.1','client.test','sender@outside.test','["bob@site.test"]','','personal',X'E745F8106B9EA715C148CED298C5FF939F460DEB1F7CAD722308AB0A77C8BC1D',NULL,0);
CREATE TABLE outbox (          -- a row stays until the real mail system has taken the message
    message INTEGER NOT NULL,
    recipient TEXT NOT NULL,
    due REAL,                  -- the next attempt; NULL: refused, and held
    attempts INTEGER NOT NULL DEFAULT 0,
    reason TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (message, recipient)
) WITHOUT ROWID;
INSERT INTO "outbox" VALUES(3,'bob@site.test',NULL,1,'550 No such user');
CREATE TABLE trained (digest BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE verdicts (
    message INTEGER NOT NULL,
    contestant INTEGER NOT NULL,
    due REAL,                  -- the next attempt, or the end of the wait; NULL: the verdict is final
    attempts INTEGER NOT NULL DEFAULT 0,
    handed INTEGER NOT NULL DEFAULT 0,  -- a product has it, and may return it
    verdict TEXT,
    score REAL,
    action TEXT,
    latency REAL,
    PRIMARY KEY (message, contestant)
) WITHOUT ROWID;
INSERT INTO "verdicts" VALUES(1,1,NULL,1,0,'ham',NULL,'accept',1.66497468948364257812e-01);
INSERT INTO "verdicts" VALUES(2,1,NULL,1,0,'spam',NULL,'accept',3.70680332183837890625e-01);
INSERT INTO "verdicts" VALUES(3,1,NULL,1,0,'ham',NULL,'accept',1.42091989517211914062e-01);
CREATE INDEX messages_time ON messages (time);
CREATE INDEX outbox_due ON outbox (due) WHERE due IS NOT NULL;
CREATE INDEX verdicts_due ON verdicts (contestant, due) WHERE due IS NOT NULL;
COMMIT;
