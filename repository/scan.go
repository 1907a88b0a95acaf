package repository

import (
	"context"
	"database/sql"
	"iter"
)

const idsPerPage = 20_000

// AllIDs yields every positive id in order. It reads one page ahead of the caller,
// and keeps no query open however slow the caller is.
func (p *People) AllIDs(ctx context.Context) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		pages := make(chan []int64)
		var err error // set before pages is closed
		go func() {
			defer close(pages)
			err = p.sendIDs(ctx, pages)
		}()
		defer func() {
			cancel()
			for open := true; open; { // until the reader has ended
				_, open = <-pages
			}
		}()

		for page := range pages {
			for _, id := range page {
				if !yield(id, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(0, err)
		}
	}
}

func (p *People) sendIDs(ctx context.Context, pages chan<- []int64) error {
	var id int64
	scanID := func(rows *sql.Rows) (int64, error) {
		err := rows.Scan(&id)
		return id, err
	}
	for after := int64(0); ; after = id {
		query := p.pools.Loads.WithContext(ctx).Table(table).Select("id")
		page, err := collect(keyset(query, after, idsPerPage), idsPerPage, scanID)
		if err != nil {
			return err
		}
		pages <- page
		if len(page) < idsPerPage {
			return nil
		}
	}
}
