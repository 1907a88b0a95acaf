package repository

import (
	"context"
	"errors"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/personsvc/personsvc/model"
)

// Create adds a person. Like every write here, it stores exactly what it is given or
// changes nothing, and it is never retried: a statement whose reply was lost may have committed.
// The person has an id, even beside an error, if the row may exist.
func (p *People) Create(ctx context.Context, patch model.Patch) (model.Person, error) {
	person := patch.Apply(model.Person{})
	err := p.transaction(ctx, &person.ID, func(tx *gorm.DB) error {
		if err := tx.Table(table).Create(&person).Error; err != nil {
			return err
		}
		err := verify(tx, person.ID, patch)
		if errors.Is(err, model.ErrNotFound) {
			return errNoGeneratedID
		}
		return err
	})
	return person, err
}

// Update applies patch if the precondition holds, and returns the person as stored.
func (p *People) Update(ctx context.Context, id int64, patch model.Patch, holds model.Precondition) (model.Person, error) {
	if holds == nil && patch.IsWhole() && p.storesExactly(patch) {
		return patch.Apply(model.Person{ID: id}), p.statement(ctx, id, func(db *gorm.DB) error { return update(db, id, patch) })
	}
	var person model.Person
	err := p.transaction(ctx, &id, func(tx *gorm.DB) error {
		stored, err := lock(tx, id, holds)
		person = patch.Apply(stored)
		if err != nil || patch == (model.Patch{}) {
			return err
		}
		if err := update(tx, id, patch); err != nil || p.storesExactly(patch) {
			return err
		}
		return verify(tx, id, patch)
	})
	return person, err
}

// Delete removes a person if the precondition holds.
func (p *People) Delete(ctx context.Context, id int64, holds model.Precondition) error {
	if holds == nil {
		return p.statement(ctx, id, func(db *gorm.DB) error { return remove(db, id) })
	}
	return p.transaction(ctx, &id, func(tx *gorm.DB) error {
		if _, err := lock(tx, id, holds); err != nil {
			return err
		}
		return remove(tx, id)
	})
}

// transaction runs a write to the person whose id is known by its end.
func (p *People) transaction(ctx context.Context, id *int64, write func(tx *gorm.DB) error) error {
	return explain(p.pools.Writes.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if err := write(tx); err != nil || p.record == nil {
			return err
		}
		return p.record(ctx, tx.Statement.ConnPool, *id)
	}))
}

// statement runs a write that is atomic by itself, in a transaction only if it is to be recorded.
func (p *People) statement(ctx context.Context, id int64, write func(db *gorm.DB) error) error {
	if p.record != nil {
		return p.transaction(ctx, &id, write)
	}
	return explain(write(p.pools.Writes.WithContext(ctx)))
}

// lock reads a person, keeps other writers off the row until tx ends, and checks the precondition.
func lock(tx *gorm.DB, id int64, holds model.Precondition) (model.Person, error) {
	query := personQuery(tx).Where("id = ?", id).Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate})
	people, err := collect(query, 1, scanPerson)
	switch {
	case err != nil:
		return model.Person{}, err
	case len(people) == 0:
		return model.Person{}, model.ErrNotFound
	case holds != nil && !holds(people[0]):
		return model.Person{}, model.ErrPreconditionFailed
	}
	return people[0], nil
}

// verify reads a row back, and fails if the table changed a value on its way in.
func verify(tx *gorm.DB, id int64, patch model.Patch) error {
	stored, err := lock(tx, id, nil)
	if err != nil {
		return err
	}
	if field := patch.Mismatch(stored); field != "" {
		return model.Invalidf(field, "can't be stored exactly as sent: the table's column would alter it")
	}
	return nil
}

func update(db *gorm.DB, id int64, patch model.Patch) error {
	return found(db.Table(table).Where("id = ?", id).Updates(assignments(patch)))
}

func remove(db *gorm.DB, id int64) error {
	return found(db.Table(table).Delete(&model.Person{}, id))
}

func found(result *gorm.DB) error {
	if result.Error == nil && result.RowsAffected == 0 {
		return model.ErrNotFound
	}
	return result.Error
}
