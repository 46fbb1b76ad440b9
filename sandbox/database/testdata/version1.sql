-- An SQLite database as version 1 leaves it when a test is killed. Never change this file.
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE notes (id INTEGER PRIMARY KEY, owner VARCHAR(20), title VARCHAR(40) UNIQUE, body VARCHAR(40));
INSERT INTO notes VALUES(2,'alice','first','two');
INSERT INTO notes VALUES(3,'bob','third','three');
INSERT INTO notes VALUES(4,'alice',NULL,NULL);
CREATE TABLE comments (id INTEGER PRIMARY KEY, note INTEGER, body VARCHAR(40),
	FOREIGN KEY (note) REFERENCES notes (id) ON DELETE CASCADE);
INSERT INTO comments VALUES(3,3,'on third');
INSERT INTO comments VALUES(4,4,'new');
CREATE TABLE sessions (id INTEGER PRIMARY KEY, token VARCHAR(40));
INSERT INTO sessions VALUES(1,'old');
CREATE TABLE loaner_capture_tests (
	id TEXT PRIMARY KEY, version INTEGER NOT NULL, seen INTEGER NOT NULL, crowded INTEGER NOT NULL, body TEXT NOT NULL);
INSERT INTO loaner_capture_tests VALUES('db-tugsqxrr5mvp',1,1798516681,0,'{"test":{"app":"","account":"alice","name":"TestWriter","writes":true},"config":{},"host":"laptop","started":"2026-12-29T03:58:00.940781272Z","phase":"running","from":0,"shapes":{"comments":[{"name":"id","type":"INTEGER","primary":true},{"name":"note","type":"INTEGER"},{"name":"body","type":"VARCHAR(40)"}],"notes":[{"name":"id","type":"INTEGER","primary":true},{"name":"owner","type":"VARCHAR(20)"},{"name":"title","type":"VARCHAR(40)"},{"name":"body","type":"VARCHAR(40)"}],"sessions":[{"name":"id","type":"INTEGER","primary":true},{"name":"token","type":"VARCHAR(40)"}]}}');
CREATE TABLE loaner_capture_log (
	seq INTEGER PRIMARY KEY, at INTEGER DEFAULT (strftime('%s', 'now')), undoer TEXT DEFAULT '', tbl TEXT,
	old_width INTEGER, new_width INTEGER,v0,v1,v2,v3,v4,v5,v6,v7);
INSERT INTO loaner_capture_log VALUES(1,1798516681,'','notes',4,0,1,'alice','first','one',NULL,NULL,NULL,NULL);
INSERT INTO loaner_capture_log VALUES(2,1798516681,'','comments',3,0,1,1,'on first',NULL,NULL,NULL,NULL,NULL);
INSERT INTO loaner_capture_log VALUES(3,1798516681,'','comments',3,0,2,1,'again',NULL,NULL,NULL,NULL,NULL);
INSERT INTO loaner_capture_log VALUES(4,1798516681,'','notes',4,4,2,'alice','second','two',2,'alice','first','two');
INSERT INTO loaner_capture_log VALUES(5,1798516681,'','notes',0,4,4,'alice',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO loaner_capture_log VALUES(6,1798516681,'','comments',0,3,4,4,'new',NULL,NULL,NULL,NULL,NULL);
CREATE TRIGGER loaner_recover_removes_this_2b4244fb2663_0 BEFORE INSERT ON "comments" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1,v2) SELECT 'comments',3,0,"id","note","body" FROM "comments" WHERE (("id" = NEW."id")); END;
CREATE TRIGGER loaner_recover_removes_this_2b4244fb2663_1 AFTER INSERT ON "comments" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1,v2) SELECT 'comments',0,3,NEW."id",NEW."note",NEW."body"; END;
CREATE TRIGGER loaner_recover_removes_this_2b4244fb2663_2 BEFORE UPDATE ON "comments" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1,v2) SELECT 'comments',3,0,"id","note","body" FROM "comments" WHERE (("id" = NEW."id")) AND NOT ("id" = OLD."id");INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1,v2,v3,v4,v5) SELECT 'comments',3,3,OLD."id",OLD."note",OLD."body",NEW."id",NEW."note",NEW."body"; END;
CREATE TRIGGER loaner_recover_removes_this_2b4244fb2663_3 BEFORE DELETE ON "comments" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1,v2) SELECT 'comments',3,0,OLD."id",OLD."note",OLD."body"; END;
CREATE TRIGGER loaner_recover_removes_this_ab5aa97074c4_0 BEFORE INSERT ON "notes" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1,v2,v3) SELECT 'notes',4,0,"id","owner","title","body" FROM "notes" WHERE (((1
) AND "title" = NEW."title" COLLATE "BINARY") OR ("id" = NEW."id")); END;
CREATE TRIGGER loaner_recover_removes_this_ab5aa97074c4_1 AFTER INSERT ON "notes" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1,v2,v3) SELECT 'notes',0,4,NEW."id",NEW."owner",NEW."title",NEW."body"; END;
CREATE TRIGGER loaner_recover_removes_this_ab5aa97074c4_2 BEFORE UPDATE ON "notes" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1,v2,v3) SELECT 'notes',4,0,"id","owner","title","body" FROM "notes" WHERE (((1
) AND "title" = NEW."title" COLLATE "BINARY") OR ("id" = NEW."id")) AND NOT ("id" = OLD."id");INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1,v2,v3,v4,v5,v6,v7) SELECT 'notes',4,4,OLD."id",OLD."owner",OLD."title",OLD."body",NEW."id",NEW."owner",NEW."title",NEW."body"; END;
CREATE TRIGGER loaner_recover_removes_this_ab5aa97074c4_3 BEFORE DELETE ON "notes" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1,v2,v3) SELECT 'notes',4,0,OLD."id",OLD."owner",OLD."title",OLD."body"; END;
CREATE TRIGGER loaner_recover_removes_this_1225ae6c1ae6_0 BEFORE INSERT ON "sessions" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1) SELECT 'sessions',2,0,"id","token" FROM "sessions" WHERE (("id" = NEW."id")); END;
CREATE TRIGGER loaner_recover_removes_this_1225ae6c1ae6_1 AFTER INSERT ON "sessions" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1) SELECT 'sessions',0,2,NEW."id",NEW."token"; END;
CREATE TRIGGER loaner_recover_removes_this_1225ae6c1ae6_2 BEFORE UPDATE ON "sessions" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1) SELECT 'sessions',2,0,"id","token" FROM "sessions" WHERE (("id" = NEW."id")) AND NOT ("id" = OLD."id");INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1,v2,v3) SELECT 'sessions',2,2,OLD."id",OLD."token",NEW."id",NEW."token"; END;
CREATE TRIGGER loaner_recover_removes_this_1225ae6c1ae6_3 BEFORE DELETE ON "sessions" BEGIN INSERT INTO loaner_capture_log(tbl,old_width,new_width,v0,v1) SELECT 'sessions',2,0,OLD."id",OLD."token"; END;
COMMIT;
