package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/personsvc/personsvc/model"
)

// Create adds a person; what patch leaves out is null. Like Update and Delete, it returns once no
// instance can serve an older answer, or else gives model.ErrNotYetVisible beside its result.
func (p *People) Create(ctx context.Context, patch model.Patch) (model.Person, error) {
	patch = patch.Whole()
	if err := patch.Validate(); err != nil {
		return model.Person{}, err
	}
	writeCtx, cancel := p.detach(ctx)
	defer cancel()
	person, err := p.repo.Create(writeCtx, patch)
	if person.ID == 0 {
		return person, p.settle(ctx, err)
	}
	return person, p.settle(ctx, err, person.ID)
}

// Update applies patch to the person in the database, never to a cached copy.
func (p *People) Update(ctx context.Context, id int64, patch model.Patch, holds model.Precondition) (model.Person, error) {
	if err := patch.Validate(); err != nil {
		return model.Person{}, err
	}
	writeCtx, cancel := p.detach(ctx)
	defer cancel()
	person, err := p.repo.Update(writeCtx, id, patch, holds)
	return person, p.settle(ctx, err, id)
}

// Delete removes a person.
func (p *People) Delete(ctx context.Context, id int64, holds model.Precondition) error {
	writeCtx, cancel := p.detach(ctx)
	defer cancel()
	return p.settle(ctx, p.repo.Delete(writeCtx, id, holds), id)
}

// detach gives a write a context of its own. Were it cut short when its caller hangs up,
// it could still commit, and do so after the barrier.
func (p *People) detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), p.timeout)
}

// settle runs the barrier, whatever the outcome of the write. An error may hide a commit whose
// reply was lost, and "not found" or "has changed" tells the caller of somebody else's commit,
// which a later read must not contradict.
func (p *People) settle(ctx context.Context, outcome error, ids ...int64) error {
	err := p.cache.Sync(ctx, ids...)
	switch {
	case err == nil:
		return outcome
	case outcome == nil:
		return fmt.Errorf("%w: %w", model.ErrNotYetVisible, err)
	case errors.Is(outcome, model.ErrNotFound), errors.Is(outcome, model.ErrPreconditionFailed):
		return model.UnavailableBecause(err)
	}
	return outcome
}
