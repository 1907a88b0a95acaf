package config

import (
	"fmt"
	"os"
	"strings"
)

const hidden = "[hidden]"

// Secret is a setting that may hold a password. "@FILE" stands for the contents of the file.
// Printing or logging a Secret shows nothing of it; convert it to a string to use it.
type Secret string

// UnmarshalText reads a flag's value.
func (s *Secret) UnmarshalText(text []byte) error {
	value := strings.TrimSpace(string(text))
	if path, inFile := strings.CutPrefix(value, "@"); inFile {
		contents, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		// Editors add a line end, and some a byte order mark.
		if value = strings.TrimSpace(strings.TrimPrefix(string(contents), "\uFEFF")); value == "" {
			return fmt.Errorf("the file %s is empty", path)
		}
	}
	*s = Secret(value)
	return nil
}

// MarshalText hides the value from encoders and from slog.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

func (Secret) String() string { return hidden }
