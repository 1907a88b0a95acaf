package model

import (
	"strings"
	"unicode/utf8"
)

// Limits on a person's fields. Lengths count characters, as MySQL does, not bytes.
const (
	MaxNameLength   = 255
	MaxGenderLength = 32
	MaxAge          = 150
)

// Field is one field of a Patch: left alone, set to null, or set to a value.
type Field[T comparable] struct {
	Set   bool
	Value *T
}

func (f Field[T]) differsFrom(stored *T) bool {
	if f.Value == nil || stored == nil {
		return f.Set && f.Value != stored
	}
	return *f.Value != *stored
}

// Patch is a change to some or all of a person's fields.
type Patch struct {
	Name   Field[string]
	Age    Field[int]
	Gender Field[string]
}

// Whole returns a patch that replaces the whole person: what p leaves out becomes null.
func (p Patch) Whole() Patch {
	p.Name.Set, p.Age.Set, p.Gender.Set = true, true, true
	return p
}

// Mismatch names a field that p sets and person doesn't hold, or returns "".
func (p Patch) Mismatch(person Person) string {
	switch {
	case p.Name.differsFrom(person.Name):
		return "name"
	case p.Age.differsFrom(person.Age):
		return "age"
	case p.Gender.differsFrom(person.Gender):
		return "gender"
	}
	return ""
}

// Validate checks only the fields that p sets, so an adopted row that breaks
// a rule in one field can still be patched in another.
func (p Patch) Validate() error {
	if p.Name.Set && (p.Name.Value == nil || strings.TrimSpace(*p.Name.Value) == "") {
		return Invalidf("name", "is required and can't be blank")
	}
	if err := checkLength("name", p.Name.Value, MaxNameLength); err != nil {
		return err
	}
	if age := p.Age.Value; age != nil && (*age < 0 || *age > MaxAge) {
		return Invalidf("age", "must be from 0 to %d", MaxAge)
	}
	return checkLength("gender", p.Gender.Value, MaxGenderLength)
}

func checkLength(field string, text *string, limit int) error {
	if text == nil {
		return nil
	}
	if length := utf8.RuneCountInString(*text); length > limit {
		return Invalidf(field, "has %d characters; the limit is %d", length, limit)
	}
	return nil
}
