// Package driver installs and runs Playwright's driver, once for the process.
package driver

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/mxschmitt/playwright-go"
)

const (
	minNode        = 20
	nodeVariable   = "PLAYWRIGHT_NODEJS_PATH"
	mirrorVariable = "PLAYWRIGHT_GO_NPM_REGISTRY"
	// installTimeout also bounds the wait for another process that is installing.
	installTimeout = 3 * time.Minute
)

var (
	//go:embed cli.js
	cliScript []byte
	//go:embed hook.js
	hookScript []byte
)

// Installation is an installed driver.
type Installation struct {
	// Version is Playwright's, and Package the folder of its playwright-core.
	Version, Package string
	// Node is the program that runs it.
	Node string

	dir string // laid out as playwright-go expects a driver, with cli.js in place of the real one
}

// Install installs the driver unless it is there. It is safe when several processes race.
var Install = sync.OnceValues(func() (Installation, error) { return installWithin(installTimeout) })

func installWithin(limit time.Duration) (Installation, error) {
	i, err := within(limit, install)
	if err != nil {
		err = fmt.Errorf("install Playwright's driver: %w\nIt needs Node %d or newer on PATH (or in %s), and npm's "+
			"registry on first use; for a mirror set %s, and for a proxy HTTPS_PROXY",
			err, minNode, nodeVariable, mirrorVariable)
	}
	return i, err
}

// SystemNode returns the Node that PLAYWRIGHT_NODEJS_PATH names or PATH has, if it is new enough.
func SystemNode() (path, version string, err error) {
	if path = os.Getenv(nodeVariable); path == "" {
		if path, err = exec.LookPath("node"); err != nil {
			return "", "", err
		}
	}
	output, err := exec.CommandContext(context.Background(), path, "--version").Output()
	if err != nil {
		return "", "", fmt.Errorf("run %s: %w", path, err)
	}
	var major int
	_, _ = fmt.Sscan(string(output), &version)
	if _, _ = fmt.Sscanf(version, "v%d", &major); major < minNode {
		return "", "", fmt.Errorf("%s is %s, and Playwright needs %d or newer", path, version, minNode)
	}
	return path, version, nil
}

// Hook returns a script for Node's --require that sends Playwright's API requests to LOANER_CDP_URL.
func Hook() (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, fmt.Sprintf("hook-%.6x", sha256.Sum256(hookScript)))
	return filepath.Join(dir, "hook.js"), create(dir, func(staging string) error {
		hook := filepath.Join(staging, "hook.js")
		return errors.Join(os.MkdirAll(staging, 0o700), os.WriteFile(hook, hookScript, 0o600))
	})
}

func cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "loaner"), err
}

func options(dir string) *playwright.RunOptions {
	return &playwright.RunOptions{
		DriverDirectory: dir, SkipInstallBrowsers: true, Stdout: io.Discard, Stderr: io.Discard, Logger: slog.Default(),
	}
}

func install() (Installation, error) {
	// playwright-go takes the Node from the environment alone. Without one, it downloads its own.
	node, _, err := SystemNode()
	if err == nil {
		err = os.Setenv(nodeVariable, node)
	}
	if err != nil && os.Getenv(nodeVariable) != "" {
		return Installation{}, err
	}
	cache, err := cacheDir()
	if err != nil {
		return Installation{}, err
	}
	i, err := locate("") // one that the user installed for plain playwright-go
	if err == nil && !i.present() {
		dir := filepath.Join(cache, "playwright-"+i.Version)
		err = create(dir, func(staging string) error {
			fmt.Fprintf(os.Stderr, "loaner: installing Playwright %s (once)\n", i.Version)
			return playwright.Install(options(staging))
		})
		if err == nil {
			i, err = locate(dir)
		}
	}
	if err != nil {
		return i, err
	}
	if !i.present() {
		return i, fmt.Errorf("%s or %s is missing; delete %s and try again", i.Node, i.Package, cache)
	}
	return i.withHook(cache)
}

func locate(dir string) (Installation, error) {
	d, err := playwright.NewDriver(options(dir))
	if err != nil {
		return Installation{}, err
	}
	args := d.Command().Args
	return Installation{Version: d.Version, Node: args[0], Package: filepath.Dir(args[1])}, nil
}

func (i Installation) present() bool {
	_, nodeErr := exec.LookPath(i.Node)
	_, cliErr := os.Stat(filepath.Join(i.Package, "cli.js"))
	return nodeErr == nil && cliErr == nil
}

// withHook adds the folder from which playwright-go starts the driver with the hook.
func (i Installation) withHook(cache string) (Installation, error) {
	real, err := json.Marshal(map[string]string{"cli": filepath.Join(i.Package, "cli.js"), "version": i.Version})
	if err != nil {
		return i, err
	}
	digest := sha256.Sum256(fmt.Append(nil, real, cliScript, hookScript))
	i.dir = filepath.Join(cache, fmt.Sprintf("driver-%.6x", digest))
	err = create(i.dir, func(staging string) error {
		dir := filepath.Join(staging, "package")
		return errors.Join(os.MkdirAll(dir, 0o700),
			os.WriteFile(filepath.Join(dir, "cli.js"), cliScript, 0o600),
			os.WriteFile(filepath.Join(dir, "hook.js"), hookScript, 0o600),
			os.WriteFile(filepath.Join(dir, "real.json"), real, 0o600))
	})
	// PLAYWRIGHT_CLI_PATH has been honoured above, and would now start the driver without the hook.
	return i, errors.Join(err, os.Setenv(nodeVariable, i.Node), os.Unsetenv("PLAYWRIGHT_CLI_PATH"))
}

// create makes dir with fill unless it exists. It appears whole or not at all, and one process does the work.
func create(dir string, fill func(staging string) error) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	lock := flock.New(dir + ".lock")
	if err := errors.Join(os.MkdirAll(filepath.Dir(dir), 0o700), lock.Lock()); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	staging := dir + ".partial"
	if err := errors.Join(os.RemoveAll(staging), fill(staging)); err != nil {
		return err
	}
	return os.Rename(staging, dir)
}
