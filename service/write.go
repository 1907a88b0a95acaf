package service

import (
	"errors"
	"fmt"

	"github.com/personsvc/personsvc/model"
	"github.com/personsvc/personsvc/repository"
)

// Create adds a person; what patch leaves out is null. Like Update and Delete, it returns once no
// instance can serve an older answer, or else gives model.ErrNotYetVisible beside its result.
func (p *People) Create(patch model.Patch) (model.Person, error) {
	return p.write(repository.Write{Action: repository.Create, Patch: patch.Whole()})
}

// Update applies patch to the person in the database, never to a cached copy.
func (p *People) Update(id int64, patch model.Patch, holds model.Precondition) (model.Person, error) {
	return p.write(repository.Write{Action: repository.Update, ID: id, Patch: patch, Holds: holds})
}

// Delete removes a person.
func (p *People) Delete(id int64, holds model.Precondition) error {
	_, err := p.write(repository.Write{Action: repository.Delete, ID: id, Holds: holds})
	return err
}

// write passes the barrier whatever the outcome. An error may hide a commit whose reply was lost, and
// "not found" or "has changed" tells the caller of somebody else's commit, which a later read must not contradict.
func (p *People) write(write repository.Write) (model.Person, error) {
	if err := write.Patch.Validate(); err != nil {
		return model.Person{}, err
	}
	j := p.writer.do(write)
	switch {
	case j.unsynced == nil:
	case j.Err == nil:
		return j.Person, fmt.Errorf("%w: %w", model.ErrNotYetVisible, j.unsynced)
	case errors.Is(j.Err, model.ErrNotFound), errors.Is(j.Err, model.ErrPreconditionFailed):
		return j.Person, model.UnavailableBecause(j.unsynced)
	}
	return j.Person, j.Err
}
