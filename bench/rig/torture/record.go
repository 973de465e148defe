package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
)

// A file plays a DNS record: the run replaces it, and clients read it whenever they dial.

func publishRecord(path string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	draft := path + ".new"
	return errors.Join(os.WriteFile(draft, encoded, 0o600), os.Rename(draft, path))
}

// readRecord leaves value as it is if there is no such record.
func readRecord(path string, value any) error {
	encoded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, value)
}
