package policyfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

// Add merges suggestions into the policy at path and reports whether that changed it. The file is
// replaced in one step, and only by a policy that loads.
func Add(path string, suggestions []sandbox.Suggestion) (changed bool, err error) {
	if len(suggestions) == 0 {
		return false, nil
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return false, err
	}
	draft, changed, err := Draft(path, suggestions)
	if err != nil {
		return false, err
	}
	defer os.Remove(draft)
	if !changed {
		return false, nil
	}
	return true, os.Rename(draft, path)
}

// Draft writes the policy at path, with the suggestions merged in, to a new file beside it. The caller removes that.
func Draft(path string, suggestions []sandbox.Suggestion) (draft string, changed bool, err error) {
	old, err := os.ReadFile(path)
	if err != nil {
		return "", false, err
	}
	text := string(old)
	for _, suggestion := range suggestions {
		if text, err = Merge(text, suggestion.YAML); err != nil {
			return "", false, fmt.Errorf("%s was left as it is: %w", path, err)
		}
	}
	if draft, err = writeBeside(path, text); err != nil {
		return "", false, fmt.Errorf("%s was left as it is: %w", path, err)
	}
	return draft, text != string(old), nil
}

func writeBeside(path, text string) (_ string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".loaner-*.yaml")
	if err != nil {
		return "", err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(draft.Name()) // the first error says more
		}
	}()
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Chmod(info.Mode()), draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	policy, err := sandbox.LoadPolicy(draft.Name())
	if err == nil {
		_, err = guard.New(policy)
	}
	if err != nil {
		return "", fmt.Errorf("the new lines would not load: %w", err)
	}
	return draft.Name(), nil
}
