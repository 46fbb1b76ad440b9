package provider

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/provider/extension"
	"github.com/loaner/loaner/provider/internal/timeout"
	"github.com/loaner/loaner/provider/lending"
)

const (
	pairingVersion = 1
	pairingFile    = "pairing.json"
	// A pairing's port lies below the ranges that operating systems hand out by themselves.
	firstPort, ports = 20000, 10000
)

var pairingName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)

// Pairing is the agreement with one browser profile.
type Pairing struct {
	Name string
	// Port is where on 127.0.0.1 the extension looks for tests.
	Port int
	// Origins are the sites that the profile is lent for.
	Origins []string

	dir     string
	secret  string
	profile string
}

// storedPairing is $LOANER_HOME/browsers/NAME/pairing.json, which has mode 0600.
type storedPairing struct {
	Version int      `json:"version"`
	Port    int      `json:"port"`              // where on 127.0.0.1 the extension looks for tests
	Secret  string   `json:"secret"`            // what both ends prove to each other
	Origins []string `json:"origins"`           // the sites that the profile is lent for
	Profile string   `json:"profile,omitempty"` // a random id of the profile in which Pair was clicked
}

// ExtensionDir is the folder that the person loads as an unpacked extension.
func (p Pairing) ExtensionDir() string { return filepath.Join(p.dir, "extension") }

// Complete reports whether the person has clicked Pair.
func (p Pairing) Complete() bool { return p.profile != "" }

// String is the name alone, so that printing a Pairing does not show its secret.
func (p Pairing) String() string { return p.Name }

func (p Pairing) config() extension.Config {
	return extension.Config{Name: p.Name, Port: p.Port, Secret: p.secret, Origins: p.Origins}
}

// Pairings lists the pairings under home.
func Pairings(home string) ([]Pairing, error) {
	entries, err := os.ReadDir(filepath.Join(home, "browsers"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the paired browsers: %w", err)
	}
	var pairings []Pairing
	for _, entry := range entries {
		if !entry.IsDir() || !pairingName.MatchString(entry.Name()) {
			continue
		}
		p, err := loadPairing(home, entry.Name())
		if err == nil {
			pairings = append(pairings, p)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return pairings, nil
}

func loadPairing(home, name string) (Pairing, error) {
	if !pairingName.MatchString(name) {
		return Pairing{}, fmt.Errorf("%q cannot name a pairing; use up to 40 letters, digits, - and _", name)
	}
	p := Pairing{Name: name, dir: filepath.Join(home, "browsers", name)}
	path := filepath.Join(p.dir, pairingFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return p, err
	}
	var stored storedPairing
	err = json.Unmarshal(data, &stored)
	if stored.Version > pairingVersion {
		return p, fmt.Errorf("%s has version %d, and this Loaner reads up to %d; upgrade Loaner",
			path, stored.Version, pairingVersion)
	}
	if err != nil || stored.Secret == "" || stored.Port <= 0 {
		return p, fmt.Errorf("%s is damaged; delete it and run `loaner pair` again", path)
	}
	p.Port, p.secret, p.Origins, p.profile = stored.Port, stored.Secret, stored.Origins, stored.Profile
	return p, nil
}

func (p Pairing) save() error {
	if err := p.config().Install(p.ExtensionDir()); err != nil {
		return err
	}
	data, err := json.MarshalIndent(storedPairing{pairingVersion, p.Port, p.secret, p.Origins, p.profile}, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(p.dir, pairingFile)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Pair lends a browser profile to tests of origins, or adds them to the pairing of that name. It writes the
// extension, calls waiting, and returns once the person has loaded the extension and clicked Pair.
func Pair(ctx context.Context, home, name string, origins []string, waiting func(Pairing)) (Pairing, error) {
	p, err := loadPairing(home, name)
	if errors.Is(err, fs.ErrNotExist) {
		p.secret, p.Port, err = rand.Text(), firstPort+mathrand.IntN(ports), nil // the port is no secret
	}
	if err != nil {
		return p, err
	}
	wider := p
	wider.Origins = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(p.Origins), origins...))))
	wider.profile = "" // whichever profile the person clicks in
	if !p.Complete() {
		err = wider.save() // so that a second try finds the extension that the person has loaded meanwhile
	} else {
		err = wider.config().Install(p.ExtensionDir())
	}
	if err != nil {
		return p, err
	}
	waiting(wider)
	b, err := wider.connect(ctx, 0)
	if err != nil {
		return p, err
	}
	defer b.Close()
	yes, err := b.AskToPair(ctx, lending.Question{
		Title: "Lend this browser profile to your tests?", Yes: "Pair", Timeout: timeout.Consent,
		Facts: []lending.Fact{
			{Label: "Name", Text: name},
			{Label: "Sites", Text: strings.Join(wider.Origins, "\n")},
			{
				Label: "Tests may",
				Text:  "open tabs of their own on these sites, while you are logged in as a test account",
			},
			{
				Label: "They may not",
				Text:  "see your other tabs or your cookies, or change data that their policy does not name",
			},
		},
	})
	if err != nil {
		return p, err
	}
	if !yes {
		return p, errors.New("the pairing was not confirmed; run `loaner pair` again and click Pair in the browser")
	}
	wider.profile = b.Installation().Profile
	return wider, wider.save()
}

// Unpair forgets a pairing, its secret and its copy of the extension.
func Unpair(home, name string) error {
	p, err := loadPairing(home, name)
	if errors.Is(err, fs.ErrNotExist) || p.dir == "" {
		return fmt.Errorf("no browser is paired as %q", name)
	}
	return os.RemoveAll(p.dir)
}
