package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// KeyVariable gives the key of a store that machines share.
const KeyVariable = "LOANER_JOURNAL_KEY"

const shortestKey = 16

// Key seals secrets with AES-256-GCM. A nil Key seals and opens nothing.
type Key []byte

// LoadKey returns the key from KeyVariable or else, unless the store is shared, from its own folder under home.
func LoadKey(home string, shared bool) (Key, error) {
	text := strings.TrimSpace(os.Getenv(KeyVariable))
	switch {
	case text != "" && len(text) < shortestKey:
		return nil, fmt.Errorf("%s is shorter than %d characters; make one with `openssl rand -hex 32`",
			KeyVariable, shortestKey)
	case text == "" && shared:
		return nil, nil
	case text == "":
		data, err := readOrMake(filepath.Join(home, "keys", "journal.key"))
		if err != nil {
			return nil, fmt.Errorf("cannot keep the journals' key (set LOANER_HOME to a writable folder): %w", err)
		}
		text = strings.TrimSpace(string(data))
	}
	key := sha256.Sum256([]byte(text))
	return key[:], nil
}

// readOrMake links a new file into place, so that processes which start together get the same one.
func readOrMake(path string) ([]byte, error) {
	data, err := os.ReadFile(path) //nolint:gosec // the path is under Loaner's own folder
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	fresh, err := os.CreateTemp(filepath.Dir(path), "new-*")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(fresh.Name()) }()
	_, err = fresh.WriteString(rand.Text() + rand.Text() + "\n")
	if err = errors.Join(err, fresh.Sync(), fresh.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(fresh.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path) //nolint:gosec // as above
}

func (k Key) cipher() cipher.AEAD {
	block, _ := aes.NewCipher(k) // a key has the right length
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

// Seal encrypts plain.
func (k Key) Seal(plain []byte) string {
	return base64.StdEncoding.EncodeToString(k.cipher().Seal(nil, nil, plain, nil))
}

// Open reports false for another key's seal.
func (k Key) Open(sealed string) ([]byte, bool) {
	data, err := base64.StdEncoding.DecodeString(sealed)
	if k == nil || err != nil {
		return nil, false
	}
	plain, err := k.cipher().Open(nil, nil, data, nil)
	return plain, err == nil
}
