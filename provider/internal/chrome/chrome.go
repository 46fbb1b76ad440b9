// Package chrome starts a browser on a throwaway profile. The browser cannot outlive this process.
package chrome

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	dirPrefix   = "loaner-browser-"
	stopTimeout = 10 * time.Second
	maxOutput   = 1500
	// unusedFeatures are parts of the browser's own interface that cost as much processor time as the test's page.
	unusedFeatures = "InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup," +
		"WebUIReloadButton,AimEnabled,GlobalMediaControls,LensOverlay,MediaRouter,OptimizationHints,Translate"
)

// Process is a running browser. Reading and writing it use its debugging pipe.
type Process struct {
	// Dir holds the profile, and is removed when the browser exits.
	Dir string

	cmd               *exec.Cmd
	commands, replies *os.File
	log               *os.File
	inUse             *flock.Flock
	end               func()
	stop              sync.Once
}

// Start starts executable with extra flags.
func Start(executable string, headed bool, extra []string) (*Process, error) {
	sweep()
	dir, err := os.MkdirTemp("", dirPrefix)
	if err != nil {
		return nil, err
	}
	p := &Process{Dir: dir, inUse: flock.New(filepath.Join(dir, "lock"))}
	if err := p.start(executable, append(flags(dir, headed), extra...)); err != nil {
		return nil, errors.Join(err, p.inUse.Close(), os.RemoveAll(dir))
	}
	return p, nil
}

func flags(dir string, headed bool) []string {
	args := []string{
		"--user-data-dir=" + filepath.Join(dir, "profile"), "--remote-debugging-pipe",
		"--enable-unsafe-extension-debugging",
		"--no-first-run", "--no-default-browser-check", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-breakpad", "--disable-dev-shm-usage", "--password-store=basic", "--use-mock-keychain",
		"--disable-component-extensions-with-background-pages", "--disable-default-apps", "--mute-audio",
		"--disable-popup-blocking", "--disable-renderer-backgrounding", "--force-color-profile=srgb",
		"--silent-debugger-extension-api", "--disable-field-trial-config", "--disable-features=" + unusedFeatures,
	}
	if !headed {
		args = append(args, "--headless", "--hide-scrollbars")
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	return append(args, "about:blank")
}

func (p *Process) start(executable string, args []string) error {
	preferences, err := json.Marshal(map[string]any{
		"download": map[string]any{
			"default_directory": filepath.Join(p.Dir, "downloads"), "prompt_for_download": false,
		},
		"credentials_enable_service": false,
		"profile":                    map[string]any{"password_manager_leak_detection": false},
		"translate":                  map[string]any{"enabled": false},
	})
	profile := filepath.Join(p.Dir, "profile", "Default")
	err = errors.Join(err, p.inUse.Lock(), os.MkdirAll(profile, 0o700),
		os.WriteFile(filepath.Join(profile, "Preferences"), preferences, 0o600))
	if err != nil {
		return err
	}
	if p.log, err = os.Create(filepath.Join(p.Dir, "log")); err != nil {
		return err
	}
	theirCommands, commands, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirCommands.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirReplies.Close()
	p.commands, p.replies = commands, replies
	p.cmd = command(executable, args, theirCommands, theirReplies)
	p.cmd.Stderr = p.log
	if err = p.cmd.Start(); err != nil {
		return err
	}
	if p.end, err = p.watch(); err != nil {
		err = errors.Join(err, p.cmd.Process.Kill(), p.cmd.Wait())
	}
	return err
}

// LoadExtension loads the unpacked extension in dir. Branded Chrome ignores --load-extension, but not this.
func (p *Process) LoadExtension(ctx context.Context, dir string) error {
	request, err := json.Marshal(map[string]any{
		"id": 1, "method": "Extensions.loadUnpacked", "params": map[string]string{"path": dir},
	})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.Stop)()
	_, _ = p.commands.Write(append(request, 0)) // if the browser has exited, the read says so
	reply, err := bufio.NewReader(p.replies).ReadBytes(0)
	if err != nil {
		return errors.Join(errors.New("the browser exited"), ctx.Err())
	}
	var answer struct{ Error *struct{ Message string } }
	if err := json.Unmarshal(reply[:len(reply)-1], &answer); err != nil {
		return err
	}
	if answer.Error != nil {
		return errors.New(answer.Error.Message)
	}
	return nil
}

func (p *Process) Read(data []byte) (int, error) { return p.replies.Read(data) }

func (p *Process) Write(data []byte) (int, error) { return p.commands.Write(data) }

// Close is Stop.
func (p *Process) Close() error {
	p.Stop()
	return nil
}

// Stop ends the browser and removes its profile.
func (p *Process) Stop() {
	p.stop.Do(func() {
		p.end()
		_ = p.commands.Close()
		defer time.AfterFunc(stopTimeout, func() { _ = p.cmd.Process.Kill() }).Stop()
		_ = p.cmd.Wait() // only now, so that its id is not given to another process before it is killed
		_ = errors.Join(p.replies.Close(), p.inUse.Close(), os.RemoveAll(p.Dir))
	})
}

// Output is the end of what the browser printed, on lines of its own.
func (p *Process) Output() string {
	info, err := p.log.Stat()
	if err != nil || info.Size() == 0 {
		return ""
	}
	tail := make([]byte, min(info.Size(), maxOutput))
	n, _ := p.log.ReadAt(tail, info.Size()-int64(len(tail)))
	return fmt.Sprintf("\n%s", strings.TrimSpace(string(tail[:n])))
}

// sweep removes the profiles that a crash of the machine, or any exit on Windows, left behind with their logins.
func sweep() {
	dirs, _ := filepath.Glob(filepath.Join(os.TempDir(), dirPrefix+"*"))
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		lock := flock.New(filepath.Join(dir, "lock"))
		if free, _ := lock.TryLock(); free {
			_ = errors.Join(lock.Close(), os.RemoveAll(dir))
		}
	}
}
