package soak

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/loaner/loaner"

func TestASuiteCompilesNeitherTheTestSiteNorADatabaseDriver(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", module+"/harness", module+"/fixtures").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(out))
	require.Contains(t, packages, module+"/sandbox")
	for _, name := range packages {
		assert.NotRegexp(t, `/testsite|sqlite|pgx|postgres|mysql`, name)
	}
}
