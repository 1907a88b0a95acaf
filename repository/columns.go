package repository

import (
	"strings"
	"unicode"

	"gorm.io/gorm"

	"github.com/personsvc/personsvc/model"
)

// plainColumns tells for name and gender whether it is variable-length text, and for age whether it is an integer.
type plainColumns struct{ name, age, gender bool }

func readPlainColumns(db *gorm.DB) (plain plainColumns, err error) {
	rows, err := db.Raw(selectPeople + " LIMIT 0").Rows()
	if err != nil {
		return plain, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return plain, err
	}
	isText := func(kind string) bool { return strings.Contains(kind, "VARCHAR") || strings.Contains(kind, "TEXT") }
	name, age, gender := columns[1].DatabaseTypeName(), columns[2].DatabaseTypeName(), columns[3].DatabaseTypeName()
	return plainColumns{isText(name), strings.Contains(age, "INT"), isText(gender)}, rows.Err()
}

// atRisk returns the part of patch that a column could alter without refusing it. Even in strict mode, an ENUM
// changes a value's case, CHAR drops trailing spaces, and VARCHAR drops those that don't fit.
func (p *People) atRisk(patch model.Patch) model.Patch {
	if !patch.Name.Set || p.plain.name && !endsInSpace(patch.Name.Value) {
		patch.Name = model.Field[string]{}
	}
	if !patch.Age.Set || p.plain.age {
		patch.Age = model.Field[int]{}
	}
	if !patch.Gender.Set || p.plain.gender && !endsInSpace(patch.Gender.Value) {
		patch.Gender = model.Field[string]{}
	}
	return patch
}

func (p *People) storesExactly(patch model.Patch) bool { return p.atRisk(patch) == model.Patch{} }

// alteredField names a field that its column did not store as sent. Any other difference is a trigger's work.
func (p *People) alteredField(patch model.Patch, stored model.Person) string {
	return p.atRisk(patch).Mismatch(stored)
}

func endsInSpace(text *string) bool {
	return text != nil && *text != strings.TrimRightFunc(*text, unicode.IsSpace)
}
