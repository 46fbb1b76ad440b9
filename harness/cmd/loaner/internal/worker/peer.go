package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

// message is one line of JSON. It is a call if it has a method, and otherwise the answer to the call with its id.
type message struct {
	ID     int             `json:"id"`
	Method string          `json:"method,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`
	Result any             `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
}

// peer is the worker at the other end of the pipes. Each side may call the other.
type peer struct {
	mu      sync.Mutex
	out     *json.Encoder
	lastID  int
	waiting map[int]chan message
}

func newPeer(out io.Writer) *peer {
	return &peer{out: json.NewEncoder(out), waiting: map[int]chan message{}}
}

func (p *peer) send(m message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.out.Encode(m) // listen notices a worker that is gone
}

// listen answers the worker's calls with handle, until the input ends.
func (p *peer) listen(in io.Reader, handle func(method string, params json.RawMessage) (any, error)) error {
	for lines := json.NewDecoder(in); ; {
		var m message
		if err := lines.Decode(&m); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the worker's call: %w", err)
		}
		if m.Method == "" {
			p.deliver(m)
			continue
		}
		go func() {
			if result, err := handle(m.Method, m.Params); err != nil {
				p.send(message{ID: m.ID, Error: err.Error()})
			} else {
				p.send(message{ID: m.ID, Result: result})
			}
		}()
	}
}

func (p *peer) deliver(answer message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if caller := p.waiting[answer.ID]; caller != nil {
		caller <- answer
		delete(p.waiting, answer.ID)
	}
}

// call returns the worker's answer, unless ctx ends first.
func (p *peer) call(ctx context.Context, method string, params any) (any, error) {
	text, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	answer := make(chan message, 1)
	p.mu.Lock()
	p.lastID++
	id := p.lastID
	p.waiting[id] = answer
	p.mu.Unlock()
	p.send(message{ID: id, Method: method, Params: text})
	select {
	case m := <-answer:
		if m.Error != "" {
			return nil, errors.New(m.Error)
		}
		return m.Result, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
