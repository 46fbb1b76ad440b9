package policyfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/loaner/loaner/sandbox"
)

// Add merges suggestions into the policy at path and reports whether that changed it. The file is
// replaced in one step, and only by a policy that loads.
func Add(path string, suggestions []sandbox.Suggestion) (changed bool, err error) {
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return false, err
	}
	old, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	text := string(old)
	for _, suggestion := range suggestions {
		if text, err = Merge(text, suggestion.YAML); err != nil {
			return false, fmt.Errorf("%s was left as it is: %w", path, err)
		}
	}
	if text == string(old) {
		return false, nil
	}
	if err := replace(path, text); err != nil {
		return false, fmt.Errorf("%s was left as it is: %w", path, err)
	}
	return true, nil
}

func replace(path, text string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".loaner-*.yaml")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Chmod(info.Mode()), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	policy, err := sandbox.LoadPolicy(draft.Name())
	if err == nil {
		_, err = sandbox.New(policy)
	}
	if err != nil {
		return fmt.Errorf("the new lines would not load: %w", err)
	}
	return os.Rename(draft.Name(), path)
}
