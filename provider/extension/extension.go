// Package extension embeds Loaner's browser extension and writes it out for Chrome to load unpacked.
package extension

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ID is the extension's id in every browser. It follows from the public key in the manifest.
const ID = "lpbcjhknmnchoacohodocpgnfcphdpog"

//go:embed app
var app embed.FS

// Config is what one installed copy of the extension knows.
type Config struct {
	// Name tells pairings apart.
	Name string `json:"name"`
	// Port is where on 127.0.0.1 the extension looks for a bridge.
	Port int `json:"port"`
	// Secret is proved by both ends of every connection.
	Secret string `json:"secret"`
	// Origins are the sites that the extension gets access to.
	Origins []string `json:"origins"`
	// Throwaway marks a profile that one process owns, where nobody is asked for consent.
	Throwaway bool `json:"throwaway,omitempty"`
}

// Build identifies this program's extension code together with the sites of c.
func (c Config) Build() string {
	sum := sha256.New()
	for _, file := range files() {
		sum.Write(file.content)
	}
	sum.Write([]byte(strings.Join(Sites(c.Origins), " ")))
	return hex.EncodeToString(sum.Sum(nil))[:12]
}

// Install writes the extension to dir, readable by its owner alone.
func (c Config) Install(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("write the extension: %w", err)
	}
	settings, err := json.Marshal(c)
	if err != nil {
		return err
	}
	for _, file := range append(files(), file{"settings.json", settings}) {
		if file.name == "manifest.json" {
			if file.content, err = c.manifest(file.content); err != nil {
				return err
			}
		}
		if err := os.WriteFile(filepath.Join(dir, file.name), file.content, 0o600); err != nil {
			return fmt.Errorf("write the extension: %w", err)
		}
	}
	return nil
}

func (c Config) manifest(template []byte) ([]byte, error) {
	var manifest map[string]any
	if err := json.Unmarshal(template, &manifest); err != nil {
		return nil, err
	}
	manifest["version_name"] = c.Build()
	manifest["host_permissions"] = Sites(c.Origins)
	return json.MarshalIndent(manifest, "", "  ")
}

// Sites turns origins into Chrome's match patterns, which cover every port of a host.
func Sites(origins []string) []string {
	sites := []string{}
	for _, origin := range origins {
		if u, err := url.Parse(strings.TrimSuffix(origin, ":*")); err == nil {
			sites = append(sites, u.Scheme+"://"+strings.TrimSuffix(u.Host, ":"+u.Port())+"/*")
		}
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}

type file struct {
	name    string
	content []byte
}

func files() []file {
	var all []file
	entries, _ := fs.ReadDir(app, "app") // embedded, so it cannot fail
	for _, entry := range entries {
		content, _ := app.ReadFile("app/" + entry.Name())
		all = append(all, file{entry.Name(), content})
	}
	return all
}
