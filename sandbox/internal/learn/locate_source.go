package learn

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// maxSources bounds the reads that are made again for one write, and maxReading those that are made at once.
const (
	maxSources = 16
	maxReading = 4
)

// Source is a read that a probe could make too.
type Source struct {
	// Path is the URL, without its origin if that is the base URL's.
	Path string
	// Query is the GraphQL query that is posted to it, with the values of its variables written in.
	Query string
	// Page says that it is read as a page, rather than by script.
	Page bool
}

// Reader reads a source with the browser's login, and with what of a write's headers a watch would send.
type Reader func(ctx context.Context, s Source, like http.Header) ([]byte, error)

// Trail remembers what a test's pages have read. It is safe for concurrent use.
type Trail struct {
	// Origin is the base URL's.
	Origin string

	mu    sync.Mutex
	reads []*payload.Request // newest first
}

// Add remembers a read.
func (t *Trail) Add(req *payload.Request) {
	if req.Header.Get("Next-Router-Prefetch") != "" {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reads = slices.DeleteFunc(t.reads, func(known *payload.Request) bool {
		return req.Method == http.MethodGet && known.Navigates == req.Navigates && *known.URL == *req.URL
	})
	t.reads = slices.Insert(t.reads[:min(len(t.reads), 2*maxSources)], 0, req)
}

// sourcesOf returns a source for each call of a read.
func (t *Trail) sourcesOf(req *payload.Request) (sources []Source) {
	for _, query := range req.Queries() {
		sources = append(sources, Source{Path: t.path(req.URL), Query: query})
	}
	if req.Method != http.MethodGet {
		return sources
	}
	for _, call := range req.Procedures() {
		sources = append(sources, Source{Path: t.path(call.Unbatched().URL)})
	}
	if sources == nil {
		return []Source{{Path: t.path(req.URL), Page: req.Navigates || req.Header.Get("Rsc") != ""}}
	}
	return sources
}

// Page returns the source for a page's address.
func (t *Trail) Page(address string) (_ Source, ok bool) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return Source{}, false
	}
	return Source{Path: t.path(u), Page: true}, true
}

// Sources returns a page, and then the latest reads.
func (t *Trail) Sources(page string) (sources []Source) {
	own, ok := t.Page(page)
	if ok {
		sources = append(sources, own)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, req := range t.reads {
		for _, s := range t.sourcesOf(req) {
			if !slices.Contains(sources, s) && len(sources) < maxSources {
				sources = append(sources, s)
			}
		}
	}
	return sources
}

// path leaves out the parameters with which scripts get around caches.
func (t *Trail) path(u *url.URL) string {
	bare := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
	pairs := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		return strings.HasPrefix(pair, "_=") || strings.HasPrefix(pair, "_rsc=")
	})
	bare.RawQuery = strings.Join(pairs, "&")
	if path, ok := strings.CutPrefix(bare.String(), t.Origin+"/"); ok {
		return "/" + path
	}
	return bare.String()
}

// ReadAll returns those of the sources that can be read.
func ReadAll(ctx context.Context, read Reader, sources []Source, like http.Header) (documents []*Document) {
	documents = make([]*Document, len(sources))
	var reading errgroup.Group
	reading.SetLimit(maxReading)
	for i, s := range sources {
		reading.Go(func() error {
			body, err := read(ctx, s, like)
			if err == nil {
				documents[i] = &Document{Source: s, Body: body}
			}
			return err
		})
	}
	_ = reading.Wait() // what cannot be read holds nothing
	return slices.DeleteFunc(documents, func(d *Document) bool { return d == nil })
}

// template returns the source as a probe has it. An id that the write does not have ties a probe to this run.
func (s Source) template(page string, ids IDs) (from, query string, cost int) {
	if s.Page && s.Path == page {
		return "", "", 0
	}
	cost = 1
	from = MapURL(s.Path, func(_, value string) string {
		if id, ok := ids.Find(value); ok {
			return id.Template()
		} else if guess.LooksLikeID(value) {
			cost += 10
		}
		return value
	})
	query = payload.MapLiterals(s.Query, func(value string) string {
		if id, ok := ids.Find(value); ok {
			return id.Template()
		}
		return value
	})
	return from, query, cost
}

// MapURL replaces the values in a URL: its segments, its parameters, and the plain values in a parameter's JSON or
// route. The name of a segment is "". Templates are left unescaped.
func MapURL(address string, change func(name, value string) string) string {
	path, query, hasQuery := strings.Cut(address, "?")
	route := func(name, text string, escape func(string) string) string {
		segments := strings.Split(text, "/")
		for i, segment := range segments {
			if plain, _ := url.PathUnescape(segment); plain != "" {
				if changed := change(name, plain); changed != plain {
					segments[i] = changed
					continue
				}
			}
			segments[i] = escape(segment)
		}
		return strings.Join(segments, "/")
	}
	if path = route("", path, func(s string) string { return s }); !hasQuery {
		return path
	}
	fields, _ := payload.ParseQuery(query) // the browser has sent it
	pairs := make([]string, len(fields))
	for i, f := range fields {
		value := route(f.Name, f.Value, url.QueryEscape)
		if doc, err := jsondoc.Parse([]byte(f.Value)); err == nil && !jsondoc.IsScalar(doc) {
			value = mapInput(f.Value, doc, change)
		}
		pairs[i] = url.QueryEscape(f.Name) + "=" + value
	}
	return path + "?" + strings.Join(pairs, "&")
}

func mapInput(text string, doc any, change func(name, value string) string) string {
	text = url.QueryEscape(text)
	jsondoc.Leaves("", doc, func(name string, value any) {
		plain, key := jsondoc.Text(value), `"`+name[strings.LastIndex(name, ".")+1:]+`":`
		if _, quoted := value.(string); quoted {
			key += `"`
		}
		if changed := change(name, plain); changed != plain {
			text = strings.Replace(text, url.QueryEscape(key+plain), url.QueryEscape(key)+changed, 1)
		}
	})
	return text
}
