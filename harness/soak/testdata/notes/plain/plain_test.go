// Package plain_test does not use Loaner, so go test may cache its pass.
package plain_test

import (
	"os"
	"testing"
)

func TestAppIsNamed(t *testing.T) {
	if os.Getenv("APP_URL") == "" {
		t.Fatal("APP_URL is not set")
	}
}
