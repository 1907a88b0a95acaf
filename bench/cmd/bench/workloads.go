package main

import (
	"github.com/personsvc/personsvc/bench/internal/harness"
)

const (
	hotIDs    = 10_000
	batchSize = 100
)

// A workload is a load, the contenders that face it and personsvc's target.
type workload struct {
	name, title string
	load        harness.Load // Connections is 0 unless the workload fixes it
	warmUp      warmUp
	instances   int         // 0 means 1
	inProcess   bool        // library calls, with no HTTP
	contenders  []contender // personsvc first
	target      target
}

type contender struct {
	harness.Contender
	unbatched bool // reads one id at a time, whatever the load says
}

// A target is a multiple of the rate of the fastest of some rivals.
type target struct {
	text   string
	ratio  float64
	rivals []string
}

type warmUp int

const (
	openPools warmUp = iota // read a few ids that the load won't
	cacheHot                // put the hot ids in every tier
	rehearse                // run the load itself once before
)

func workloads(rows int64) []workload {
	peer := func(name string, flags ...string) contender {
		return contender{Contender: harness.Contender{Name: name, Peer: name, Flags: flags}}
	}
	var (
		ours       = contender{Contender: harness.Contender{Name: "personsvc"}}
		oursSingle = contender{Contender: harness.Contender{Name: "personsvc-single"}, unbatched: true}
		oursRedis  = contender{Contender: ours.With("--memory-entries=0")}
		rueidis    = peer("rueidis")
		goZero     = peer("go-zero")
		everyone   = []contender{ours, rueidis, goZero, peer("no-cache")}
		caches     = []string{"rueidis", "go-zero"}

		hot  = harness.Load{Pattern: harness.Uniform, First: 1, Count: hotIDs}
		cold = harness.Load{Pattern: harness.Walk, First: hotIDs + 1, Count: rows - hotIDs}

		hotBatches, coldBatches, puts, lone = hot, cold, hot, cold
		tenTimesSingle                      = target{"10x our single reads", 10, []string{oursSingle.Name}}
	)
	hotBatches.Batch, coldBatches.Batch, puts.Writes, lone.Connections = batchSize, batchSize, 1, 1

	return []workload{{
		name: "hot", title: "10,000 hot ids", load: hot, warmUp: cacheHot,
		contenders: []contender{ours, peer("gin"), rueidis, goZero, peer("no-cache")},
		target:     target{"0.95x bare gin", 0.95, []string{"gin"}},
	}, {
		name: "redis", title: "hits in Redis, memory tier off", load: hot, warmUp: cacheHot,
		contenders: []contender{oursRedis, peer("rueidis", "--no-memory"), goZero},
		target:     target{"2x go-zero", 2, []string{"go-zero"}},
	}, {
		name: "cold", title: "cold ids, each read once", load: cold, contenders: everyone,
		target: target{"2x the fastest cache", 2, caches},
	}, {
		name: "absent", title: "ever-new absent ids", contenders: everyone,
		load:   harness.Load{Pattern: harness.Walk, First: rows + 1, Count: 1e9, Absent: true},
		target: target{"4x the fastest cache", 4, caches},
	}, {
		name: "mixed", title: "Zipf over all ids, 5% writes", warmUp: rehearse, instances: 2, contenders: everyone,
		load:   harness.Load{Pattern: harness.Zipf, First: 1, Count: rows, Writes: 0.05},
		target: target{"ahead of every peer", 1, append([]string{"no-cache"}, caches...)},
	}, {
		name: "many-hot", title: "?ids= of 100, hot", load: hotBatches, warmUp: cacheHot,
		contenders: []contender{ours, oursSingle}, target: tenTimesSingle,
	}, {
		name: "many-cold", title: "?ids= of 100, cold", load: coldBatches,
		contenders: []contender{ours, oursSingle}, target: tenTimesSingle,
	}, {
		name: "get", title: "cachex.Get from memory", inProcess: true,
		contenders: []contender{ours, peer("sturdyc")},
		target:     target{"2x sturdyc, no allocation", 2, []string{"sturdyc"}},
	}, {
		name: "put", title: "PUT on 10,000 ids", load: puts, instances: 2,
		contenders: []contender{ours, rueidis, goZero},
		target:     target{"0.7x a plain UPDATE and DEL", 0.7, caches},
	}, {
		// With one client, the rate is the inverse of the mean latency.
		name: "single", title: "one client, cold ids", load: lone, contenders: everyone,
		target: target{"0.67x go-zero (1.5x its latency)", 1 / 1.5, []string{"go-zero"}},
	}}
}

func workloadNames() (names []string) {
	for _, w := range workloads(0) {
		names = append(names, w.name)
	}
	return names
}
