package policy

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/rows"
)

// Database is the application's own database, in which any write can be undone. See docs/database.md.
// A suite whose policy has one imports sandbox/database.
type Database struct {
	// URL begins with postgres://, mysql://, file: or sqlite:. A relative path starts at the policy file.
	URL string `yaml:"url"`
	// Private says that nobody else writes here, so all that changes during a test is the test's.
	Private bool `yaml:"private"`
	// Owned, in place of Private, has SQL for the only rows of each table that are put back. It may hold {account}.
	Owned map[string]string `yaml:"owned"`
	// Keep names the tables that are never put back; "*" stands for any text.
	Keep []string `yaml:"keep"`
	// Jobs has, for a queue's table, SQL that picks its unfinished jobs. An undo waits for those of its test.
	Jobs map[string]string `yaml:"jobs"`
	// Parallel lets writing tests share a private database, and an account, at the same time.
	Parallel bool `yaml:"parallel"`
	// Then is the same as the policy's own Then.
	Then string `yaml:"then"`
	// Settle is how long to wait for late writes, such as "2s". The default is half a second.
	Settle string `yaml:"settle"`
}

// CompiledDatabase is a Database, checked and opened.
type CompiledDatabase struct {
	rows.Database
	rows.Config
	Private bool
}

func (c *compiler) database(a *pattern.App, d *Database) *CompiledDatabase {
	if d == nil {
		if c.source.Has("database") {
			c.fail("database", "it is empty; give its url, and private or owned")
		}
		return nil
	}
	if d.Private == (len(d.Owned) > 0) {
		c.fail("database", "write either `private: true`, if nobody else writes there, or owned with the tests' rows")
	}
	config := rows.Config{URL: d.URL, Keep: d.Keep, Jobs: d.Jobs, Parallel: d.Parallel}
	if !d.Private {
		config.Owned = d.Owned
	}
	if c.source != nil {
		config.Dir = filepath.Dir(c.source.File)
	}
	for table, condition := range d.Owned {
		if strings.TrimSpace(condition) == "" {
			c.fail("database.owned."+table, `write SQL that picks the rows, such as "owner = {account}"`)
		}
	}
	for table, condition := range d.Jobs {
		if strings.TrimSpace(condition) == "" {
			c.fail("database.jobs."+table, `write SQL that picks the unfinished jobs, such as "finished_at IS NULL"`)
		}
	}
	if d.Parallel && !d.Private {
		c.fail("database.parallel", "it needs `private: true`; with owned, tests of different accounts already write at once")
	}
	for i, pattern := range d.Keep {
		if _, err := path.Match(pattern, ""); err != nil {
			c.fail(fmt.Sprint("database.keep.", i), "write a table's name, in which * may stand for any text")
		}
	}
	out := &CompiledDatabase{Config: config, Private: d.Private}
	var err error
	if out.Database, err = rows.Open(config); err != nil {
		c.fail("database.url", "%w", err)
	}
	if d.Settle != "" {
		if out.Settle, err = time.ParseDuration(d.Settle); err != nil || out.Settle <= 0 || out.Settle > clock.MaxSettle {
			c.fail("database.settle", "write a time of up to a minute, such as 2s or 100ms")
		}
	}
	return out
}
