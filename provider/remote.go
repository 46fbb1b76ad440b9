package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/internal/timeout"
)

// Remote provides the browser behind a DevTools URL: ws://, wss://, or the http:// address of its debugging port.
type Remote struct{ URL string }

// Browsers implements [Provider].
func (r Remote) Browsers(ctx context.Context, app bridge.App) ([]*bridge.Browser, error) {
	b, err := r.Launch(ctx, app)
	if err != nil {
		return nil, err
	}
	return []*bridge.Browser{b}, nil
}

// Launch implements [Launcher]. There is only the one browser, which is logged in if nobody is.
func (r Remote) Launch(ctx context.Context, _ bridge.App) (*bridge.Browser, error) {
	return connected(r.URL, func() (*bridge.Browser, error) {
		u, err := url.Parse(r.URL)
		if err != nil || u.Host == "" {
			return nil, errors.New("set LOANER_REMOTE_URL to the browser's DevTools URL, such as http://127.0.0.1:9222")
		}
		ctx, cancel := context.WithTimeout(ctx, timeout.Launch)
		defer cancel()
		b, err := dial(ctx, u)
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err // a farm's URL holds its key
		}
		if err != nil {
			return nil, fmt.Errorf("connect to the remote browser at %s: %w; check LOANER_REMOTE_URL", u.Host, err)
		}
		return b, nil
	})
}

func dial(ctx context.Context, u *url.URL) (*bridge.Browser, error) {
	if u.Scheme != "http" && u.Scheme != "https" {
		return bridge.Dial(ctx, u.String())
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.JoinPath("json", "version").String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var version struct{ WebSocketDebuggerURL string }
	if err := json.NewDecoder(response.Body).Decode(&version); err != nil {
		return nil, fmt.Errorf("its answer (%s) is not that of a debugging port", response.Status)
	}
	return bridge.Dial(ctx, version.WebSocketDebuggerURL)
}
