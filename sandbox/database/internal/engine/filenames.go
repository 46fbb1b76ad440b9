package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/guess"
)

// So many rows of each table are searched for the names of files.
const maxSearched = 100

func (d *Database) FileNames(ctx context.Context) (names []string, err error) {
	err = d.withRecords(ctx, func(l *link, _ []*record) error {
		all, err := l.Tables(ctx)
		for _, t := range captured(all, d.Config) {
			found, _ := l.Rows(ctx, t, fmt.Sprint("LIMIT ", maxSearched), nil) // Check tells of one that cannot be read
			for _, row := range found {
				for i, v := range row {
					if v == schema.Null {
						continue
					}
					for text := range strings.SplitSeq(v.Content(), `"`) { // which finds those in JSON too
						if guess.NamesFile(t.Columns[i].Name, text) {
							names = append(names, text)
						}
					}
				}
			}
		}
		return err
	})
	slices.Sort(names)
	return slices.Compact(names), err
}
