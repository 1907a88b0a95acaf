package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/personsvc/personsvc/bench/internal/harness"
)

// comparison runs each workload in rounds, in which the contenders take turns.
type comparison struct {
	shared

	Workloads   []string      `short:"w" default:"${workloads}" enum:"${workloads}" placeholder:"NAME" help:"Any of: ${enum}."`
	Contenders  []string      `short:"c" default:"${contenders}" enum:"${contenders}" placeholder:"NAME" help:"Any of: ${enum}."`
	Rounds      int           `default:"3" help:"Turns that each contender gets."`
	Duration    time.Duration `default:"2s" help:"Length of a turn, in whole seconds."`
	Rows        int           `default:"1000000" help:"People in the table."`
	Connections int           `default:"64" help:"Connections of wrk."`
	Threads     int           `default:"1" help:"Threads of wrk for each instance."`
	Instances   int           `help:"Instances of each contender, in place of the workload's one or two."`
	Pool        int           `default:"64" help:"MySQL connections of each instance of a peer."`
	Delay       time.Duration `help:"Delay every answer of Redis and MySQL by this many whole milliseconds."`
	SQLite      bool          `name:"sqlite" help:"Run personsvc alone, on SQLite and without Redis."`

	rig     *harness.Rig
	db      *harness.Database
	backend harness.Backend
}

func (c *comparison) Validate() error {
	switch {
	case min(c.Rounds, c.Connections, c.Threads, c.Pool) < 1 || c.Instances < 0:
		return errors.New("--rounds, --connections, --threads, --pool and --instances must be positive")
	case c.Duration < time.Second || c.Duration%time.Second != 0:
		return errors.New("--duration must be one or more whole seconds, which is all that wrk takes")
	case c.Delay < 0 || c.Delay%time.Millisecond != 0:
		return errors.New("--delay must be whole milliseconds")
	case c.Rows < 2*hotIDs:
		return fmt.Errorf("--rows must be at least %d, to leave some ids cold", 2*hotIDs)
	case c.SQLite && (c.Delay > 0 || c.MySQL != ""):
		return errors.New("--sqlite uses no server, so it can't go with --delay or --mysql")
	case len(c.chosen()) == 0 && !c.withBinlog():
		return errors.New("none of these contenders takes part in these workloads")
	}
	return nil
}

func (c *comparison) Run(ctx context.Context) (err error) {
	withWorkloads := len(c.chosen()) > 0
	if c.rig, err = c.open(ctx, withWorkloads); err != nil {
		return err
	}
	defer c.rig.Close()
	if withWorkloads {
		if err := c.compare(ctx); err != nil {
			return err
		}
	}
	if c.withBinlog() {
		return printBinlog(ctx, c.rig, c.shared, fullPlan)
	}
	return nil
}

func (c *comparison) withBinlog() bool {
	return slices.Contains(c.Workloads, binlogName) && slices.Contains(c.Contenders, "personsvc") && !c.SQLite
}

func (c *comparison) compare(ctx context.Context) error {
	if err := c.openDatabase(ctx); err != nil {
		return err
	}
	defer c.db.DB.Close()
	if c.Delay > 0 {
		mysql, err := harness.Delay(c.rig.MySQL, c.Delay)
		if err != nil {
			return err
		}
		defer mysql.Close()
		redis, err := harness.Delay(c.rig.Redis.Addr, c.Delay)
		if err != nil {
			return err
		}
		defer redis.Close()
		c.backend = harness.Backend{Database: c.db.Via(mysql.Addr), Redis: redis.Addr}
	}

	machine, err := c.rig.Describe(ctx, c.db)
	if err != nil {
		return err
	}
	fmt.Printf("%s.\n%s rows, %d connections, %v of delay, %s. Medians of %d rounds of %v.\n\n",
		machine, harness.Number(c.Rows), c.Connections, c.Delay, c.settings(), c.Rounds, c.Duration)

	var reports []report
	for _, w := range c.chosen() {
		r, err := c.rounds(ctx, w)
		if err != nil {
			return err
		}
		fmt.Printf("### %s: %s\n\n%s\n", w.name, w.title, r.details(!c.SQLite))
		reports = append(reports, r)
	}
	fmt.Printf("### Targets\n\n%s\n", summary(reports))
	return wrongAnswers(reports)
}

func (c *comparison) openDatabase(ctx context.Context) (err error) {
	harness.Progress("filling the table")
	if c.SQLite {
		c.db, err = c.rig.SQLitePeople(ctx, c.Rows)
	} else {
		c.db, err = harness.People(ctx, c.rig.MySQL, "bench", c.Rows)
		c.backend.Redis = c.rig.Redis.Addr
	}
	if err == nil {
		c.backend.Database = c.db.Database
	}
	return err
}

// chosen returns the workloads as the flags narrow them.
func (c *comparison) chosen() (chosen []workload) {
	for _, w := range workloads(int64(c.Rows)) {
		w.contenders = slices.DeleteFunc(slices.Clone(w.contenders), func(who contender) bool {
			return !slices.Contains(c.Contenders, who.Name) || c.SQLite && !who.Ours()
		})
		needsServers := w.inProcess || w.name == "redis"
		if slices.Contains(c.Workloads, w.name) && len(w.contenders) > 0 && (!c.SQLite || !needsServers) {
			chosen = append(chosen, w)
		}
	}
	return chosen
}

// rounds moves the first turn along each round, so that nobody always follows the same rival.
func (c *comparison) rounds(ctx context.Context, w workload) (report, error) {
	r := report{workload: w, results: map[string][]result{}}
	measure := c.overHTTP
	if w.inProcess {
		measure = c.inProcess
	}
	for round := range c.Rounds {
		for turn := range w.contenders {
			who := w.contenders[(round+turn)%len(w.contenders)]
			if err := c.clear(ctx, who); err != nil {
				return r, err
			}
			res, err := measure(ctx, w, who)
			if err != nil {
				return r, fmt.Errorf("%s, %s: %w", w.name, who.Name, err)
			}
			harness.Progress("%-9s round %d/%d  %-16s %11s/s", w.name, round+1, c.Rounds, who.Name, harness.Number(res.rate))
			r.results[who.Name] = append(r.results[who.Name], res)
		}
	}
	return r, nil
}

// clear removes what the last turn left in Redis and beside the table.
func (c *comparison) clear(ctx context.Context, next contender) error {
	if c.SQLite {
		return nil
	}
	if err := c.rig.Clear(ctx, c.db); err != nil || !next.Ours() {
		return err
	}
	return c.rig.Migrate(ctx, c.db)
}
