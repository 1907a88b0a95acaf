package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/viccon/sturdyc"

	"github.com/personsvc/personsvc/bench/internal/harness"
	"github.com/personsvc/personsvc/bench/internal/peer"
	"github.com/personsvc/personsvc/cachex"
	"github.com/personsvc/personsvc/cachex/binlog"
	"github.com/personsvc/personsvc/internal/servers"
)

// inProcess times one goroutine that reads the hot ids from a library's memory, shuffled.
func (c *comparison) inProcess(ctx context.Context, w workload, who contender) (result, error) {
	ids := make([]int64, hotIDs)
	for i, n := range rand.Perm(hotIDs) {
		ids[i] = int64(n) + 1
	}
	if who.Ours() {
		return c.timeCachex(ctx, ids, c.profileName(w.name))
	}
	return c.timeSturdyc(ctx, ids)
}

func (c *comparison) timeCachex(ctx context.Context, ids []int64, profile string) (result, error) {
	dsn := harness.Serving(c.backend.Database).DSN
	changes, err := binlog.New(dsn)
	if err != nil {
		return result{}, err
	}
	pool, err := sql.Open("mysql", dsn)
	if err != nil {
		return result{}, err
	}
	defer pool.Close()
	client := servers.RedisOptions{}.NewClient(c.backend.Redis)
	defer client.Close()
	log, err := cachex.OpenLog(ctx, cachex.LogConfig{DB: pool, Dialect: cachex.MySQL, Redis: client, Changes: changes})
	if err != nil {
		return result{}, err
	}
	defer log.Close()
	people, err := cachex.New(ctx, cachex.Config[int64, peer.Person]{Name: "Person", Log: log, Load: c.db.Read})
	if err != nil {
		return result{}, err
	}
	defer people.Close()
	if _, err := people.GetMany(ctx, ids); err != nil {
		return result{}, err
	}

	if profile != "" {
		stop, err := startProfile(c.Profile, profile+".cpu.prof")
		if err != nil {
			return result{}, err
		}
		defer stop()
	}
	return timePasses(c.Duration, func() (wrong int) {
		for _, id := range ids {
			if p, err := people.Get(ctx, id); err != nil || p.ID != id {
				wrong++
			}
		}
		return wrong
	}), nil
}

// timeSturdyc takes sturdyc's shortest path: Get, not GetOrFetch, with keys made beforehand.
func (c *comparison) timeSturdyc(ctx context.Context, ids []int64) (result, error) {
	rows, err := c.db.Read(ctx, ids)
	if err != nil {
		return result{}, err
	}
	const capacity, shards, evictionPercentage = 100_000, 10, 10
	// Its sweeper can't be stopped, and would run on through the other workloads.
	people := sturdyc.New[peer.Person](capacity, shards, 10*time.Minute, evictionPercentage, sturdyc.WithNoContinuousEvictions())
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = strconv.FormatInt(id, 10)
		people.Set(keys[i], rows[id])
	}
	return timePasses(c.Duration, func() (wrong int) {
		for i, key := range keys {
			if p, ok := people.Get(key); !ok || p.ID != ids[i] {
				wrong++
			}
		}
		return wrong
	}), nil
}

// timePasses repeats a pass over the hot ids for d. The allocations include those of the
// library's background work, spread over the calls.
func timePasses(d time.Duration, pass func() (wrong int)) (res result) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	for began := time.Now(); res.Elapsed < d; res.Elapsed = time.Since(began) {
		res.wrong += pass()
		res.Requests += hotIDs
	}
	runtime.ReadMemStats(&after)
	res.rate = res.Rate()
	res.allocations = float64(after.Mallocs-before.Mallocs) / float64(res.Requests)
	return res
}

func startProfile(dir, name string) (stop func(), err error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	file, err := os.Create(name)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(fmt.Errorf("profile: %w", err), file.Close())
	}
	return func() {
		pprof.StopCPUProfile()
		_ = file.Close()
	}, nil
}
