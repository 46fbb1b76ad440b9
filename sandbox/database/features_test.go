package database_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
	"github.com/loaner/loaner/sandbox/rows"
)

func TestVirtualColumns(t *testing.T) {
	everywhere(t, "SELECT 1", func(t *testing.T, a *app) {
		if a.Kind == postgres && a.Version() < 18 {
			t.Skip("`make databases` runs this on PostgreSQL 18")
		}
		a.Run(`CREATE TABLE bag (who VARCHAR(9), owner VARCHAR(9) GENERATED ALWAYS AS (lower(coalesce(who, 'it''s'))) VIRTUAL, n INTEGER);
			INSERT INTO bag (who, n) VALUES ('ALICE', 1), ('ALICE', 1), ('ALICE', 2), ('BOB', 3)`)
		const edit = "INSERT INTO bag (who, n) VALUES ('Alice', 4); UPDATE bag SET n = 5 WHERE n = 2; DELETE FROM bag WHERE n = 1"
		a.undoes(edit)
		if a.Kind == postgres {
			a.undoes("INSERT INTO bag (who, n) VALUES ('Alice', 4); TRUNCATE bag")
		}
		a.config.Owned = map[string]string{"bag": "owner = {account}"}
		a.undoes(edit)
	})
}

func TestMySQLsJSONKeepsItsTypes(t *testing.T) {
	if dbtest.MySQL == "" {
		t.Skip("`make databases` runs this on MySQL")
	}
	a := newApp(t, mariadb, `CREATE TABLE source (ts TIMESTAMP(3), b BLOB, l LONGBLOB, f BINARY(2), bt BIT(1), u INT UNSIGNED);
		INSERT INTO source VALUES ('2020-01-02 03:04:05.678', x'00ff', x'01', 'a', 1, 7);
		CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1);
		CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, p INT DEFAULT 1, n INT, j JSON, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
		INSERT INTO t (j) SELECT JSON_OBJECT('ts', ts, 'b', b, 'l', l, 'f', f, 'bt', bt, 'u', u, 'é"\\', JSON_ARRAY(
			10.50, 10.5, JSON_OBJECT('at', NOW(), 'r', JSON_ARRAY(CURDATE(), CURTIME(), NULL, TRUE, '2020-01-02', JSON_OBJECT())),
			x'ff', 1e0, CAST(10 AS DECIMAL), 5000000000, -1e300), '', '') FROM source;
		INSERT INTO t (j) VALUES (CAST(10.50 AS JSON)), ('"text"'), ('null'), (NULL), ('[1700000000000, 4294967295, -5000000000]');
		INSERT INTO t (j) WITH RECURSIVE r (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 500) SELECT JSON_ARRAYAGG(RAND(7) / i) FROM r;
		CREATE TABLE keyless AS SELECT j FROM t; CREATE TABLE copy AS SELECT id, j FROM t`)
	for range 2 {
		for _, edit := range []string{"DELETE FROM p", "UPDATE t SET n = 1", "UPDATE t SET j = '1'", "DELETE FROM keyless"} {
			a.undoes(edit)
			require.Empty(t, a.Column("SELECT id FROM t JOIN copy USING (id) WHERE t.j <> copy.j"), edit)
			require.Equal(t, []string{"TIMESTAMP DECIMAL DATETIME UNSIGNED INTEGER"}, a.Column(`SELECT CONCAT_WS(' ', JSON_TYPE(j->'$.ts'),
				JSON_TYPE(JSON_EXTRACT(j->'$.*[1]', '$[0]')), JSON_TYPE(JSON_EXTRACT(j->'$**.at', '$[0]')), JSON_TYPE(j->'$.u')) FROM t WHERE id = 1`), edit)
		}
		a.Run(`DROP TRIGGER IF EXISTS counts; CREATE TRIGGER counts BEFORE UPDATE ON t FOR EACH ROW SET NEW.n = IFNULL(OLD.n, 0) + 1`)
	}
}

func TestARowThatHasOutlivedItsCheckIsNamedBeforeTheTest(t *testing.T) {
	a := newApp(t, postgres, `CREATE TABLE t (until timestamptz CONSTRAINT ahead CHECK (until >= now())); INSERT INTO t VALUES (now())`)
	require.Regexp(t, "table t cannot be captured: .* the check ahead.*NOT VALID", a.refusal())
	a.Run("ALTER TABLE t DROP CONSTRAINT ahead, ADD CONSTRAINT ahead CHECK (until >= now()) NOT VALID")
	a.undoes("DELETE FROM t")
}

func TestAMergedRowMustPassTheChecks(t *testing.T) {
	everywhere(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, low INTEGER, high INTEGER, CHECK (low < high)); INSERT INTO t VALUES (1, 5, 9)",
		func(t *testing.T, a *app) {
			report := a.test(rows.Ending{Keep: true, Settle: 1}, "UPDATE t SET low = 1")
			a.Run("UPDATE t SET high = 2")
			a.is(rows.Unrestored, a.recover(report.ID))
			require.Equal(t, []string{"1"}, a.Column("SELECT low FROM t"))
		})
}

// supabase has the users in another role's table, whose trigger gives each a profile.
func supabase(t *testing.T) *app {
	a := newApp(t, postgres, "CREATE TABLE profiles (n serial PRIMARY KEY, id int UNIQUE); CREATE TABLE todos (id int PRIMARY KEY)")
	a.AsAdmin(`CREATE SCHEMA auth; GRANT USAGE ON SCHEMA auth TO PUBLIC; CREATE TABLE auth.users (id int PRIMARY KEY);
		GRANT SELECT ON auth.users TO PUBLIC; ALTER TABLE profiles ADD FOREIGN KEY (id) REFERENCES auth.users ON DELETE CASCADE;
		CREATE FUNCTION welcome() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
			BEGIN insert into public.profiles (id) values (NEW.id); RETURN NEW; END $$;
		CREATE TRIGGER welcome AFTER INSERT ON auth.users FOR EACH ROW EXECUTE FUNCTION welcome();
		INSERT INTO auth.users VALUES (1)`)
	return a
}

func TestKeepIsNoRemedyForAUserWithoutItsProfile(t *testing.T) {
	a := supabase(t)
	for _, keep := range [][]string{nil, {"auth.*"}} {
		a.config.Keep = keep
		require.Regexp(t, "table auth.users cannot be captured: .*connect as its owner.* those of profiles", a.refusal())
		require.NotContains(t, a.refusal().Error(), "or add it to database.keep")
	}
	a.config.Keep = nil
	a.AsAdmin("GRANT loaner TO " + a.Column("SELECT current_user")[0])
	a.undoes("INSERT INTO auth.users VALUES (2); DELETE FROM auth.users WHERE id = 1")
}

func TestAnotherRolesTableIsCapturedWithTheRightsThatSupabaseGrants(t *testing.T) {
	a := supabase(t)
	a.AsAdmin(`ALTER TABLE auth.users ADD email text UNIQUE; UPDATE auth.users SET email = 'a'; GRANT ALL ON auth.users TO PUBLIC`)
	for _, edit := range []string{
		"INSERT INTO auth.users VALUES (2, 'b')", "UPDATE auth.users SET email = 'b'", "DELETE FROM auth.users",
		"DELETE FROM auth.users; INSERT INTO auth.users VALUES (2, 'a')",
	} {
		a.undoes(edit)
	}
	a.AsAdmin("CREATE TRIGGER same BEFORE UPDATE ON auth.users FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()")
	require.ErrorContains(t, a.refusal(), "connect as its owner")
}
