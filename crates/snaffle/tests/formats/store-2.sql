BEGIN TRANSACTION;
CREATE TABLE episodes (
        id INTEGER PRIMARY KEY,
        source TEXT NOT NULL,
        key TEXT,
        task TEXT,
        model TEXT NOT NULL,
        harness TEXT NOT NULL,
        status TEXT NOT NULL DEFAULT 'open' CHECK (status IN ('open', 'finished', 'error')),
        reward REAL,
        details TEXT,
        started INTEGER NOT NULL DEFAULT (unixepoch()),
        ended INTEGER
    , session TEXT);
INSERT INTO "episodes" VALUES(1,'runner','e1cd433fd80ef3e50dbb91c73b891d93ef1e180637dc659f2814341a97906e74','{"id":"test-47","split":"test","family":"declined"}','idle','8955eb22cd7effaf','finished',0.0,'{"score":{"reward":0.0,"wrong_write":false},"ending":"finished","steps":1,"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0}}',1798217164,1798217164,NULL);
CREATE TABLE events (
        episode INTEGER NOT NULL REFERENCES episodes,
        position INTEGER NOT NULL,
        event TEXT NOT NULL,
        PRIMARY KEY (episode, position)
    );
INSERT INTO "events" VALUES(1,0,'{"event":"start","system":"You work in an online store''s back office. Carry out the request with the tools, then reply briefly.\nPolicy:\n- Look an order or a product up before you change it.\n- Only a pending order can be cancelled or get a new address.\n- Only a delivered order can be refunded, and for its full total.\n- A discontinued product is never restocked or ordered.\n- To swap the item of an order, cancel the order and place a new one.\n- If the policy forbids a request, or no tool can do it, change nothing and call decline.","tools":[{"name":"find_customer","description":"Get a customer''s id and latest order.","parameters":{"type":"object","properties":{"email":{"type":"string"}},"required":["email"]}},{"name":"get_order","description":"Get an order''s status and total.","parameters":{"type":"object","properties":{"order_id":{"type":"string"}},"required":["order_id"]}},{"name":"get_product","description":"Get a product''s status and stock.","parameters":{"type":"object","properties":{"sku":{"type":"string"}},"required":["sku"]}},{"name":"cancel_order","description":"Cancel an order.","parameters":{"type":"object","properties":{"order_id":{"type":"string"}},"required":["order_id"]}},{"name":"change_address","description":"Change an order''s delivery address.","parameters":{"type":"object","properties":{"order_id":{"type":"string"},"address":{"type":"string"}},"required":["order_id","address"]}},{"name":"refund_order","description":"Refund an order.","parameters":{"type":"object","properties":{"order_id":{"type":"string"},"amount":{"type":"integer"}},"required":["order_id","amount"]}},{"name":"restock","description":"Add units to a product''s stock.","parameters":{"type":"object","properties":{"sku":{"type":"string"},"quantity":{"type":"integer"}},"required":["sku","quantity"]}},{"name":"set_phone","description":"Change a customer''s phone number.","parameters":{"type":"object","properties":{"customer_id":{"type":"string"},"phone":{"type":"string"}},"required":["customer_id","phone"]}},{"name":"place_order","description":"Order one product for a customer.","parameters":{"type":"object","properties":{"customer_id":{"type":"string"},"sku":{"type":"string"}},"required":["customer_id","sku"]}},{"name":"decline","description":"Turn the request down.","parameters":{"type":"object","properties":{"reason":{"type":"string"}},"required":["reason"]}}]}');
INSERT INTO "events" VALUES(1,1,'{"event":"intervention","rule":"prompt_note","layer":"contract","turn":0,"effect":"amend","before":"the system text","after":"Look first.","applied":true}');
INSERT INTO "events" VALUES(1,2,'{"event":"contract","system":"You work in an online store''s back office. Carry out the request with the tools, then reply briefly.\nPolicy:\n- Look an order or a product up before you change it.\n- Only a pending order can be cancelled or get a new address.\n- Only a delivered order can be refunded, and for its full total.\n- A discontinued product is never restocked or ordered.\n- To swap the item of an order, cancel the order and place a new one.\n- If the policy forbids a request, or no tool can do it, change nothing and call decline.\n\nLook first.","tools":[{"name":"find_customer","description":"Get a customer''s id and latest order.","parameters":{"type":"object","properties":{"email":{"type":"string"}},"required":["email"]}},{"name":"get_order","description":"Get an order''s status and total.","parameters":{"type":"object","properties":{"order_id":{"type":"string"}},"required":["order_id"]}},{"name":"get_product","description":"Get a product''s status and stock.","parameters":{"type":"object","properties":{"sku":{"type":"string"}},"required":["sku"]}},{"name":"cancel_order","description":"Cancel an order.","parameters":{"type":"object","properties":{"order_id":{"type":"string"}},"required":["order_id"]}},{"name":"change_address","description":"Change an order''s delivery address.","parameters":{"type":"object","properties":{"order_id":{"type":"string"},"address":{"type":"string"}},"required":["order_id","address"]}},{"name":"refund_order","description":"Refund an order.","parameters":{"type":"object","properties":{"order_id":{"type":"string"},"amount":{"type":"integer"}},"required":["order_id","amount"]}},{"name":"restock","description":"Add units to a product''s stock.","parameters":{"type":"object","properties":{"sku":{"type":"string"},"quantity":{"type":"integer"}},"required":["sku","quantity"]}},{"name":"set_phone","description":"Change a customer''s phone number.","parameters":{"type":"object","properties":{"customer_id":{"type":"string"},"phone":{"type":"string"}},"required":["customer_id","phone"]}},{"name":"place_order","description":"Order one product for a customer.","parameters":{"type":"object","properties":{"customer_id":{"type":"string"},"sku":{"type":"string"}},"required":["customer_id","sku"]}},{"name":"decline","description":"Turn the request down.","parameters":{"type":"object","properties":{"reason":{"type":"string"}},"required":["reason"]}}]}');
INSERT INTO "events" VALUES(1,3,'{"event":"intervention","rule":"skill:cancel","layer":"skills","turn":0,"effect":"skill","before":"","after":"cancel","applied":true}');
INSERT INTO "events" VALUES(1,4,'{"event":"hidden","message":{"role":"user","text":"Cancel A1."}}');
INSERT INTO "events" VALUES(1,5,'{"event":"hidden","message":{"role":"assistant","text":"","calls":[{"id":"e20d5679d","name":"cancel_order","arguments":{"parsed":{"order_id":"A1"}}}],"cut_off":false,"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0}}}');
INSERT INTO "events" VALUES(1,6,'{"event":"hidden","message":{"role":"tool","call_id":"e20d5679d","content":"Cancelled."}}');
INSERT INTO "events" VALUES(1,7,'{"event":"hidden","message":{"role":"assistant","text":"Done.","calls":[],"cut_off":false,"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0}}}');
INSERT INTO "events" VALUES(1,8,'{"event":"intervention","rule":"hook:care.skills","layer":"skills","turn":0,"effect":"skill","before":"","after":"Be careful.","applied":true}');
INSERT INTO "events" VALUES(1,9,'{"event":"received","message":{"role":"user","text":"Close and delete the account panda43@example.com."},"shown":"Close and delete the account panda43@example.com.\n\n[harness note] Be careful."}');
INSERT INTO "events" VALUES(1,10,'{"event":"generated","reply":{"text":"I have nothing to add.","calls":[],"cut_off":false,"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0}},"fate":"passed"}');
CREATE TABLE harnesses (version TEXT PRIMARY KEY, files TEXT NOT NULL);
INSERT INTO "harnesses" VALUES('8955eb22cd7effaf','{"harness.toml":"format = 1\n\n[[rule]]\nuse = \"prompt_note\"\ntext = \"Look first.\"\n\n[[switch]]\nrules = [\"prompt_note\"]\nmodels = [\"large*\"]\nmode = \"off\"\n\n[fitted]\nmodel = \"small\"\nepisodes = 20\nfired = { prompt_note = 20 }\n","hooks/care.js":"export const skills = () => \"Be careful.\";\n","skills/cancel/SKILL.md":"---\nname: cancel\ndescription: Cancel an order\nmetadata:\n  always: \"true\"\n---\n\n```example\nuser: Cancel A1.\ncall: cancel_order {\"order_id\": \"A1\"}\nresult: Cancelled.\nassistant: Done.\n```\n"}');
CREATE TABLE journal (
        mark BLOB PRIMARY KEY,
        episode INTEGER NOT NULL REFERENCES episodes,
        position INTEGER NOT NULL
    ) WITHOUT ROWID;
CREATE TABLE ledger (id INTEGER PRIMARY KEY, key TEXT NOT NULL, entry TEXT NOT NULL);
CREATE TABLE replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL);
INSERT INTO "replies" VALUES('f85d7ba633c07f9e20efb37a0b9e9a129364dc4d4e544c6dac101b36275fd258','{"text":"I have nothing to add.","calls":[],"cut_off":false,"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0}}');
CREATE TABLE run_episodes (
        run INTEGER NOT NULL REFERENCES runs,
        episode INTEGER NOT NULL REFERENCES episodes,
        PRIMARY KEY (run, episode)
    ) WITHOUT ROWID;
INSERT INTO "run_episodes" VALUES(1,1);
CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        label TEXT NOT NULL,
        settings TEXT NOT NULL,
        started INTEGER NOT NULL DEFAULT (unixepoch())
    );
INSERT INTO "runs" VALUES(1,'shop','{"snaffle":"0.1.0","environment":{"name":"shop","fingerprint":"shop/1/0"},"model":{"name":"idle","fingerprint":"control:idle"},"harness":"8955eb22cd7effaf","grants":[],"sampling":{"temperature":0.0,"max_tokens":256,"trial":0}}',1798217164);
CREATE INDEX episodes_by_key ON episodes (key, status);
CREATE INDEX ledger_by_key ON ledger (key);
CREATE UNIQUE INDEX episodes_by_name ON episodes (key) WHERE source != 'runner';
CREATE INDEX episodes_by_session ON episodes (session) WHERE session IS NOT NULL;
CREATE INDEX runs_by_episode ON run_episodes (episode);
CREATE INDEX journal_by_episode ON journal (episode);
COMMIT;
PRAGMA user_version = 2;
