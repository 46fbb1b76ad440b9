package create

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// A longer collection is judged by its first page.
const maxPages = 10

func readPage(ctx context.Context, j *undo.Job, u *url.URL) (List, *undo.Answer, error) {
	_, answer, err := j.ReadDocument(ctx, j.Write, u, false)
	if err != nil {
		return List{}, nil, err
	}
	list, ok := listOf(answer)
	if !ok {
		return List{}, answer, &undo.Unreadable{
			Reason: fmt.Sprintf("the list can no longer be read: GET %s answers %d and something else", u, answer.Status),
		}
	}
	return list, answer, nil
}

// readPages adds the later pages to the first. It fails unless it sees the collection end.
func readPages(ctx context.Context, j *undo.Job, page *undo.Answer, first List, limit int) (List, error) {
	all, linked := List{Items: first.Items, whole: true}, false
	for n := 2; n <= limit+1; n++ {
		next := nextLink(page)
		if linked = linked || next != nil; first.whole || first.Total > 0 && len(all.Items) >= first.Total || linked && next == nil {
			return all, nil
		} else if next == nil {
			next = j.Write.Target()
			next.RawQuery = strings.TrimPrefix(next.RawQuery+"&page="+strconv.Itoa(n), "&")
		}
		list, answer, err := readPage(ctx, j, next)
		if n > 2 && answer != nil && answer.Gone() || err == nil && len(list.Items) == 0 {
			if len(all.Items) < first.Total {
				break
			}
			return all, nil
		} else if err != nil {
			return List{}, err
		}
		had := len(all.Items)
		for _, item := range list.Items {
			if all.Find(undo.ObjectID(item)) == nil {
				all.Items = append(all.Items, item)
			}
		}
		if page = answer; len(all.Items) == had {
			break // the server takes no such parameter
		}
	}
	return List{}, &undo.Unreadable{Reason: "the list at " + j.Write.URL + " can no longer be read to its end"}
}

var linkToNext = regexp.MustCompile(`<([^<>]+)>[^<,]*\brel="?next\b`)

// nextLink returns the page that an answer gives as the next of its collection, or nil.
func nextLink(a *undo.Answer) (next *url.URL) {
	consider := func(link string) {
		u, err := a.URL.Parse(link)
		if err == nil && next == nil && u.RawQuery != a.URL.RawQuery && pattern.Path(u) == pattern.Path(a.URL) {
			next = u
		}
	}
	if m := linkToNext.FindStringSubmatch(strings.Join(a.Header.Values("Link"), ",")); m != nil {
		consider(m[1])
	}
	if doc, _ := a.JSON(); doc != nil {
		jsondoc.Leaves("", doc, func(name string, value any) {
			if link, _ := value.(string); strings.Contains(link, "?") && guess.NextPage.In(name) {
				consider(link)
			}
		})
	}
	return next
}
