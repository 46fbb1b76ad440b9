-- A version 1 store, as a runner that was killed left it. Never edit: add a file for each new version.
CREATE TABLE loaner_schema (version integer NOT NULL);
INSERT INTO loaner_schema VALUES (1);
CREATE TABLE loaner_tickets (
	id       text PRIMARY KEY,
	key      bytea NOT NULL,
	session  bigint NOT NULL, -- the advisory lock that its process holds
	orphaned timestamptz,     -- when that lock was first seen to be free
	ticket   json NOT NULL
);
CREATE TABLE loaner_journals (
	id   text PRIMARY KEY,
	meta json NOT NULL
);
CREATE TABLE loaner_entries (
	journal text REFERENCES loaner_journals ON DELETE CASCADE,
	seq     bigint GENERATED ALWAYS AS IDENTITY,
	entry   bytea NOT NULL,
	PRIMARY KEY (journal, seq)
);
INSERT INTO loaner_journals VALUES ('20260101-120000-abcdefgh',
	'{"version":1,"id":"20260101-120000-abcdefgh","app":"https://staging.example.com","account":"qa-alice","test":"TestRename","host":"runner-1","started":"2026-01-01T12:00:00Z"}');
INSERT INTO loaner_entries (journal, entry) VALUES ('20260101-120000-abcdefgh', '{"step":1}'), ('20260101-120000-abcdefgh', '{"step":2}');
INSERT INTO loaner_tickets VALUES ('TICKET', 'loaner-journal:20260101-120000-abcdefgh', 42, NULL,
	'{"key":"loaner-journal:20260101-120000-abcdefgh","exclusive":true,"holder":{"test":"TestRename","host":"runner-1","pid":7,"since":"2026-01-01T12:00:00Z"},"id":"TICKET","waiting":false,"place":1}');
