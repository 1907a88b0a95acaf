package repository

import (
	"strings"
	"unicode"

	"gorm.io/gorm"

	"github.com/personsvc/personsvc/model"
)

// hasPlainColumns reports whether name and gender are variable-length text and age is an integer.
func hasPlainColumns(db *gorm.DB) (bool, error) {
	rows, err := db.Raw(selectPeople + " LIMIT 0").Rows()
	if err != nil {
		return false, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return false, err
	}
	isText := func(kind string) bool { return strings.Contains(kind, "VARCHAR") || strings.Contains(kind, "TEXT") }
	name, age, gender := columns[1].DatabaseTypeName(), columns[2].DatabaseTypeName(), columns[3].DatabaseTypeName()
	return isText(name) && strings.Contains(age, "INT") && isText(gender), rows.Err()
}

// storesExactly reports whether the table is sure either to store patch as it is or to refuse it.
// Even in strict mode, an ENUM changes a value's case, CHAR drops trailing spaces, and VARCHAR
// drops those that don't fit. Such writes are read back before they commit.
func (p *People) storesExactly(patch model.Patch) bool {
	return p.plainColumns && !endsInSpace(patch.Name.Value) && !endsInSpace(patch.Gender.Value)
}

func endsInSpace(text *string) bool {
	return text != nil && *text != strings.TrimRightFunc(*text, unicode.IsSpace)
}

// assignments returns the columns that patch sets, in gorm's form.
func assignments(patch model.Patch) map[string]any {
	values := make(map[string]any, 3)
	if patch.Name.Set {
		values["name"] = patch.Name.Value
	}
	if patch.Age.Set {
		values["age"] = patch.Age.Value
	}
	if patch.Gender.Set {
		values["gender"] = patch.Gender.Value
	}
	return values
}
