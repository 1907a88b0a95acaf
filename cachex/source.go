package cachex

import (
	"context"
	"errors"
	"fmt"

	"github.com/personsvc/personsvc/cachex/internal/change"
)

// A Source is a table that a cache's values are made from. When one of its rows changes, the old and the new
// value of the Key column are void keys. With no Key, any change voids the whole cache.
type Source = change.Source

// resolveSources checks the sources against the database's schema.
func (c Config[K, V]) resolveSources(ctx context.Context) (resolved []Source, err error) {
	if c.NoTriggers {
		return nil, nil
	}
	log := c.Log.changes
	if log.Watcher == nil {
		return nil, errors.New("nothing watches the table: set LogConfig.Changes from package binlog, or set Config.NoTriggers and call Record in every write")
	}
	sources, byPrimaryKey := c.Sources, len(c.Sources) == 0
	if byPrimaryKey {
		sources = []Source{{Table: c.Table}}
	}
	for _, source := range sources {
		source, key, err := log.Resolve(ctx, source, byPrimaryKey)
		switch {
		case err != nil:
		case len(key) > 1:
			err = fmt.Errorf("%s has %d key columns, and a cache's key is one", source.Topic(), len(key))
		case len(key) == 1 && !isString[K]() && !key[0].Numeric:
			err = fmt.Errorf("the cache's key is an integer, and %s is not", source.Topic())
		case len(key) == 1 && isString[K]() && key[0].Integer && byPrimaryKey:
			err = fmt.Errorf("the cache's key is a string, and the primary key %s is not; name the key's column", source.Topic())
		}
		if err != nil {
			return nil, fmt.Errorf("Config.Sources: %w", err)
		}
		resolved = append(resolved, source)
	}
	return resolved, nil
}
