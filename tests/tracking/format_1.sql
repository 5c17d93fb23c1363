PRAGMA application_id = 1919314292;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE keys (digest TEXT PRIMARY KEY, record_id INTEGER NOT NULL REFERENCES records ON DELETE CASCADE);
INSERT INTO "keys" VALUES('ffe054fe7ae0cb6dc65c3af9b61d5209f439851db43d0ba5997337df154668eb',1);
INSERT INTO "keys" VALUES('a0fab1377f49a759b57f63318262ebe89fabfc990e8e93ceac2984561482b9d4',2);
CREATE TABLE procedures (id INTEGER PRIMARY KEY, settings TEXT NOT NULL UNIQUE);
INSERT INTO "procedures" VALUES(1,'{"design":{"loads":[1,4],"blocks_per_load":1,"trials_per_block":1,"practice_load":2,"practice_trials":1,"probes":5,"repeat_probes":false},"dots":{"count":10,"diameter":14.0,"area_radius":150.0,"frame_rate":15.0,"step":3.0,"max_turn":15.0},"timing":{"encoding":3.0,"tracking":15.0,"probe_gap":0.0},"detection":{"enabled":true,"interval":[2.0,4.0],"interval_from":"onset","duration":1.0,"deadline":2.0},"colours":{"background":"#ffffff","dot":"#e02020","target":"#1450e6","probe":"#000000","frame":"#e02020"},"keys":{"right":{"target":"P","nontarget":"O","detect":"T"},"left":{"target":"Q","nontarget":"W","detect":"Y"}}}');
CREATE TABLE records (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    participant TEXT NOT NULL,
    group_name TEXT,
    hand TEXT NOT NULL,
    procedure_id INTEGER NOT NULL REFERENCES procedures,
    plan TEXT NOT NULL,
    completion_code TEXT NOT NULL,
    completion_url TEXT,
    started TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))
);
INSERT INTO "records" VALUES(1,'ana','pilots','right',1,'[{"block":0,"load":2,"seed":1828107389},{"block":1,"load":4,"seed":2908408253},{"block":2,"load":1,"seed":1717512049}]','MCPDKFBZ',NULL,'2027-01-04T18:31:28Z');
INSERT INTO "records" VALUES(2,'007',NULL,'right',1,'[{"block":0,"load":2,"seed":2255209503},{"block":1,"load":1,"seed":1594493739},{"block":2,"load":4,"seed":1399490986}]','WPQUJHUT',NULL,'2027-01-04T18:31:29Z');
CREATE TABLE trials (
    record_id INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    number INTEGER NOT NULL,
    result TEXT NOT NULL,
    stored TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
    PRIMARY KEY (record_id, number)
);
INSERT INTO "trials" VALUES(1,1,'{"seed":1828107389,"decisions":[{"dot":0,"x":0.0,"y":0.0,"response":"target","rt":0.31},{"dot":1,"x":0.0,"y":0.0,"response":"target","rt":0.311},{"dot":2,"x":0.0,"y":0.0,"response":"target","rt":0.312},{"dot":3,"x":0.0,"y":0.0,"response":"target","rt":0.313},{"dot":4,"x":0.0,"y":0.0,"response":"target","rt":0.314}],"signals":[{"onset":2.5,"rt":0.4},{"onset":5.5,"rt":null}],"false_alarms":[9.0],"quality":{"restarts":0,"dropped_frames":0,"longest_frame":0.017,"refresh_rate":60.0,"focus_lost":0,"pixel_ratio":1.0}}','2027-01-04T18:31:28Z');
INSERT INTO "trials" VALUES(1,2,'{"seed":2908408253,"decisions":[{"dot":0,"x":0.0,"y":0.0,"response":"target","rt":0.32},{"dot":1,"x":0.0,"y":0.0,"response":"target","rt":0.321},{"dot":2,"x":0.0,"y":0.0,"response":"target","rt":0.322},{"dot":3,"x":0.0,"y":0.0,"response":"target","rt":0.323},{"dot":4,"x":0.0,"y":0.0,"response":"target","rt":0.324}],"signals":[{"onset":2.5,"rt":0.4},{"onset":5.5,"rt":null}],"false_alarms":[9.0],"quality":{"restarts":0,"dropped_frames":0,"longest_frame":0.017,"refresh_rate":60.0,"focus_lost":0,"pixel_ratio":1.0}}','2027-01-04T18:31:28Z');
INSERT INTO "trials" VALUES(1,3,'{"seed":1717512049,"decisions":[{"dot":0,"x":0.0,"y":0.0,"response":"target","rt":0.33},{"dot":1,"x":0.0,"y":0.0,"response":"target","rt":0.331},{"dot":2,"x":0.0,"y":0.0,"response":"target","rt":0.332},{"dot":3,"x":0.0,"y":0.0,"response":"target","rt":0.333},{"dot":4,"x":0.0,"y":0.0,"response":"target","rt":0.334}],"signals":[{"onset":2.5,"rt":0.4},{"onset":5.5,"rt":null}],"false_alarms":[9.0],"quality":{"restarts":0,"dropped_frames":0,"longest_frame":0.017,"refresh_rate":60.0,"focus_lost":0,"pixel_ratio":1.0}}','2027-01-04T18:31:29Z');
INSERT INTO "trials" VALUES(2,1,'{"seed":2255209503,"decisions":[{"dot":0,"x":0.0,"y":0.0,"response":"target","rt":0.31},{"dot":1,"x":0.0,"y":0.0,"response":"target","rt":0.311},{"dot":2,"x":0.0,"y":0.0,"response":"target","rt":0.312},{"dot":3,"x":0.0,"y":0.0,"response":"target","rt":0.313},{"dot":4,"x":0.0,"y":0.0,"response":"target","rt":0.314}],"signals":[{"onset":2.5,"rt":0.4},{"onset":5.5,"rt":null}],"false_alarms":[9.0],"quality":{"restarts":0,"dropped_frames":0,"longest_frame":0.017,"refresh_rate":60.0,"focus_lost":0,"pixel_ratio":1.0}}','2027-01-04T18:31:29Z');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('records',2);
COMMIT;
