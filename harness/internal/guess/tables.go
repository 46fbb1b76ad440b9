package guess

import "regexp"

// The names are matched whole, since a table such as training_sessions is test data.
var (
	// SessionTable matches the tables that hold logins.
	SessionTable = regexp.MustCompile(`(?i)^(.*\.)?((django|user|auth|http|spring|ci|wp)_?)?` +
		`(sessions?(_attributes)?|(oauth2?_)?refresh_?tokens?)$`)
	// MigrationTable matches the tables in which a framework notes its migrations.
	MigrationTable = regexp.MustCompile(
		`(?i)^(.*\.)?((schema|django|_prisma|knex|__drizzle|_sqlx|typeorm)_)?migrations(_lock)?$|` +
			`^(ar_internal_metadata|alembic_version|flyway_schema_history|goose_db_version|SequelizeMeta|` +
			`__EFMigrationsHistory|databasechangelog(lock)?|doctrine_migration_versions)$`)
)
