package cachex_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/cachex"
)

func TestEachStepAnswersInTurn(t *testing.T) {
	f := newFleet(t, 1)
	a, b := f.start(), f.start()

	a.requireAnswer(1, "v1", cachex.FromDatabase)
	a.requireAnswer(1, "v1", cachex.FromMemory)
	assert.Regexp(t, `^\{"stamp":\d+,"expires":\d+,"value":"v1"\}$`, f.stored("Item:1"))
	b.requireAnswer(1, "v1", cachex.FromRedis)
	b.requireAnswer(1, "v1", cachex.FromMemory)
	b.requireAnswer(2, absent, cachex.FromFilter)

	answers := b.Stats().Answers
	assert.Equal(t, []uint64{1, 1, 1, 0}, []uint64{answers.Memory, answers.Redis, answers.Filter, answers.Database})
}

func TestWithoutRedisItsStepsDropOut(t *testing.T) {
	f := newFleet(t, 1)
	a, b := f.start(withoutRedis), f.start(withoutRedis)
	assert.Equal(t, []string{"memory", "Bloom check", "local mutex", "database load", "write back"}, a.Steps())
	b.requireAnswer(1, "v1", cachex.FromDatabase)
	b.requireAnswer(1, "v1", cachex.FromMemory)

	f.rename(1, "v2")
	a.invalidate(1)
	assert.Equal(t, "v2", b.get(1))
}

func TestGetManyIsOneQuery(t *testing.T) {
	f := newFleet(t, 500)
	a := f.start(withoutFilter)
	a.get(7)

	var items map[int64]string
	assert.Equal(t, 1, f.queriesDuring(func() { items = a.getAll(append(span(1, 600), 9, 9)) }))
	assert.Len(t, items, 500)
	assert.Empty(t, a.getAll(nil))

	_, err := a.GetMany(t.Context(), span(1, 10_001))
	assert.ErrorContains(t, err, "the limit is 10000")
}

func TestReadsThatGatherDuringALoadShareTheNext(t *testing.T) {
	f := newFleet(t, 50)
	a := f.start(func(s *settings) { s.MaxLoads = 1 })
	gate := closeGate(&a.afterLoad)

	assert.Equal(t, 2, f.queriesDuring(func() {
		reads := []func() string{a.getLater(1)}
		gate.awaitArrival()
		for _, id := range span(2, 50) {
			reads = append(reads, a.getLater(id))
		}
		eventually(t, "the others queue", func() bool { return a.Stats().Queued == 49 })
		gate.open()
		for _, read := range reads {
			assert.Equal(t, "v1", read())
		}
	}))
}

func TestALoadOutlivesTheCallerWhoBeganIt(t *testing.T) {
	f := newFleet(t, 1)
	a := f.start()
	gate := closeGate(&a.afterLoad)

	ctx, hangUp := context.WithCancel(t.Context())
	first := make(chan error)
	go func() {
		_, err := a.Get(ctx, 1)
		first <- err
	}()
	gate.awaitArrival()
	second := a.getLater(1)
	eventually(t, "the second reader joins", func() bool { return a.Stats().Joined == 1 })

	hangUp()
	assert.Equal(t, context.Canceled, <-first)
	gate.open()
	assert.Equal(t, "v1", second())
	assert.EqualValues(t, 1, a.Stats().Queries)
}

func TestAFailedLoadReachesItsWaitersAndLeavesNothingBehind(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error": func() error { return errors.New("it broke") },
		"panic": func() error { panic("it broke") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 1)
			a := f.start(func(s *settings) { s.MaxLoads = 1 })
			failing := func(context.Context) error {
				eventually(t, "the second reader joins", func() bool { return a.Stats().Joined == 1 })
				return fail()
			}
			a.afterLoad.Store(&failing)

			second := a.getLater(1)
			_, err := a.Get(t.Context(), 1)
			require.ErrorIs(t, err, cachex.ErrUnavailable)
			require.ErrorContains(t, err, "it broke")
			assert.Contains(t, second(), "it broke")

			a.afterLoad.Store(nil)
			a.requireAnswer(1, "v1", cachex.FromDatabase)
			assert.Zero(t, a.Stats().LockWaits, "the lock was released")
		})
	}
}

func TestALoadHasItsOwnDeadline(t *testing.T) {
	f := newFleet(t, 1)
	a := f.start(func(s *settings) { s.LoadTimeout = window })
	closeGate(&a.afterLoad)

	_, err := a.Get(t.Context(), 1)
	assert.ErrorIs(t, err, cachex.ErrUnavailable)
}

func TestWhatOthersLeftInRedisIsAMiss(t *testing.T) {
	f := newFleet(t, 20)
	a := f.start()
	position := a.log.Status().Position
	junk := []string{
		`{"id":1,"name":"old"}`, "}", "\xff\x00", `{"stamp":,"expires":,"value":}`,
		fmt.Sprintf(`{"stamp":%d,"expires":9999999999999,"value":"from before this log"}`, position-1),
		fmt.Sprintf(`{"stamp":%d,"expires":9999999999999,"value":"from another log"}`, position+1),
		fmt.Sprintf(`{"stamp":%d,"expires":9999999999999,"absent":true}`, position+1),
		fmt.Sprintf(`{"stamp":%d,"expires":9999999999999,"value":{"another":"shape"}}`, position),
	}
	for i, value := range junk {
		require.NoError(t, f.redis.Client.Set(t.Context(), fmt.Sprint("Item:", i+1), value, 0).Err())
		a.requireAnswer(int64(i+1), "v1", cachex.FromDatabase)
	}
	require.NoError(t, f.redis.Client.HSet(t.Context(), "Item:20", "name", "old").Err())
	a.requireAnswer(20, "v1", cachex.FromDatabase)
	assert.Contains(t, f.stored("Item:20"), `"v1"`)
}

func TestVersionsAndPrefixesKeepEntriesApart(t *testing.T) {
	f := newFleet(t, 1)
	f.start().get(1)
	f.stored("Item:1")

	f.start(func(s *settings) { s.Version = 2 }).requireAnswer(1, "v1", cachex.FromDatabase)
	f.stored("Item@2:1")
	f.start(func(s *settings) { s.KeyPrefix = "blue/" }).requireAnswer(1, "v1", cachex.FromDatabase)
	f.stored("blue/Item:1")
}
