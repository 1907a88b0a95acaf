// Command lab replays the classic cache failures on real MySQL and Redis, first against
// the textbook defences and then against personsvc. See docs/defences.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/personsvc/personsvc/bench/internal/harness"
)

type lab struct {
	Experiments []string      `short:"e" default:"${experiments}" enum:"${experiments}" placeholder:"NAME" help:"Any of: ${enum}."`
	Charts      string        `type:"existingdir" default:"." placeholder:"DIR" help:"Folder for the charts."`
	TTL         time.Duration `default:"30s" help:"Life of an entry in the avalanche, which lasts three of them."`
	MySQL       string        `name:"mysql" placeholder:"HOST:PORT" help:"Use the MySQL that 'bench servers' keeps."`

	rig *harness.Rig
}

func main() {
	var l lab
	cli := kong.Parse(&l, kong.Vars{"experiments": "breakdown,penetration,stale,avalanche,avalanche-large"})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := l.run(ctx)
	stop()
	cli.FatalIfErrorf(err)
}

func (l *lab) Validate() error {
	if l.TTL < 2*time.Second {
		return errors.New("--ttl must be at least 2s, as queries are counted by the second")
	}
	return nil
}

func (l *lab) run(ctx context.Context) (err error) {
	if l.rig, err = harness.Open(ctx, harness.Options{MySQL: l.MySQL}); err != nil {
		return err
	}
	defer l.rig.Close()

	experiments := map[string]func(context.Context) error{
		"breakdown":       l.breakdown,
		"penetration":     l.penetration,
		"stale":           l.stale,
		"avalanche":       l.avalanche,
		"avalanche-large": l.largeAvalanche,
	}
	for _, name := range l.Experiments {
		if err := errors.Join(l.rig.Redis.Client.FlushAll(ctx).Err(), experiments[name](ctx)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// naive names a variant from package naive.
func naive(name, kind string) harness.Contender { return harness.Contender{Name: name, Peer: kind} }

func ours(name string, flags ...string) harness.Contender {
	return harness.Contender{Name: name, Flags: flags}
}
