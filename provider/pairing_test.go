package provider

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/provider/bridge"
)

const pairedHome = "testdata/v1"

func TestAPairingOfVersion1OpensWhole(t *testing.T) {
	pairings, err := Pairings(pairedHome)
	require.NoError(t, err)
	require.Equal(t, []Pairing{{
		Name: "work", Port: 24680, Origins: []string{"https://*.example.com", "https://staging.example.org:8443"},
		dir: filepath.Join(pairedHome, "browsers", "work"), secret: "NOTAREALSECRETNOTAREALSECR", profile: "0b5e1c52-7d0e-4f43-9a55-3c1f6f0d8e21",
	}}, pairings)
	assert.NotContains(t, fmt.Sprintf("%v %+v", pairings, pairings[0]), "NOTAREAL")
}

func TestAPairingThatCannotBeReadSaysWhy(t *testing.T) {
	for content, words := range map[string]string{`{"version": 2}`: "upgrade Loaner", `{"version": 1, "po`: "is damaged", `{"version": 1}`: "is damaged"} {
		home := t.TempDir()
		dir := filepath.Join(home, "browsers", "work")
		require.NoError(t, os.MkdirAll(dir, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, pairingFile), []byte(content), 0o600))
		_, err := Pairings(home)
		assert.ErrorContains(t, err, words)
		assert.NoError(t, Unpair(home, "work"))
		assert.NoDirExists(t, dir)
	}
}

func TestAnUnconfirmedPairingIsPrivateAndUnused(t *testing.T) {
	home := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Pair(ctx, home, "work", []string{"https://app.example.com"}, func(Pairing) { cancel() })
	require.Error(t, err)

	require.FileExists(t, filepath.Join(home, "browsers", "work", pairingFile))
	require.NoError(t, filepath.Walk(filepath.Join(home, "browsers"), func(path string, info fs.FileInfo, err error) error {
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		return err
	}))
	_, err = Paired{Home: home}.Browsers(t.Context(), bridge.App{Origins: []string{"https://app.example.com"}})
	assert.ErrorContains(t, err, "no browser is paired")
}

func TestANameIsNoPath(t *testing.T) {
	_, err := Pair(t.Context(), t.TempDir(), "../work", nil, nil)
	assert.ErrorContains(t, err, "cannot name a pairing")
	assert.ErrorContains(t, Unpair(t.TempDir(), ".."), "no browser is paired")
}

func TestAProfileIsLentOnlyForItsSites(t *testing.T) {
	_, err := Paired{Home: pairedHome}.Browsers(t.Context(), bridge.App{BaseURL: "https://example.net", Origins: []string{"https://example.net"}})
	assert.ErrorContains(t, err, "no browser is paired for https://example.net")
}

func TestDefault(t *testing.T) {
	for _, c := range []struct {
		name, ci, home string
		want           Provider
	}{
		{"", "", pairedHome, Paired{}},
		{"", "true", pairedHome, Managed{}},
		{"", "", t.TempDir(), Managed{}},
		{"bridge", "true", t.TempDir(), Paired{}},
		{"managed", "", pairedHome, Managed{}},
		{"remote", "", pairedHome, Remote{}},
	} {
		t.Setenv("LOANER_PROVIDER", c.name)
		t.Setenv("CI", c.ci)
		got, err := Default(c.home)
		require.NoError(t, err)
		assert.IsType(t, c.want, got, c)
	}
	t.Setenv("LOANER_PROVIDER", "chrome")
	_, err := Default(pairedHome)
	assert.ErrorContains(t, err, "bridge, managed or remote")
}
