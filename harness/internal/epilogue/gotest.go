package epilogue

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/loaner/loaner/harness/internal/report"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

// `go test` has no hook at its end. So the test program starts itself again with this variable set, and that copy
// prints the last text that it was sent once its input closes.
const printerVariable = "LOANER_EPILOGUE"

func init() {
	if os.Getenv(printerVariable) == "" {
		return
	}
	var text string
	for texts := json.NewDecoder(os.Stdin); texts.Decode(&text) == nil; {
	}
	fmt.Print(text)
	os.Exit(0)
}

var process struct {
	sync.Mutex
	left    []*sandbox.Evidence
	texts   map[string]string // by application
	printer *json.Encoder
}

// AfterTest takes in how a Go test ended. It costs nothing until one has left data.
func AfterTest(box *guard.Sandbox, e *sandbox.Evidence) error {
	process.Lock()
	defer process.Unlock()
	if report.Unrestored(e) {
		process.left = append(process.left, e)
	} else if process.texts[box.Name] == "" {
		return nil
	}
	if process.printer == nil {
		if err := startPrinter(); err != nil {
			return fmt.Errorf("the run will not end with what is left; see `loaner status`: %w", err)
		}
	}
	process.texts[box.Name] = Text(box, process.left)
	var all string
	for _, app := range slices.Sorted(maps.Keys(process.texts)) {
		all += process.texts[app]
	}
	return process.printer.Encode(all)
}

func startPrinter() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(program) //nolint:noctx // it outlives this process
	cmd.Env, cmd.Stdout = append(os.Environ(), printerVariable+"=1"), os.Stdout
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	process.printer, process.texts = json.NewEncoder(input), map[string]string{}
	return cmd.Process.Release()
}
