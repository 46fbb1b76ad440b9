// Package cdp carries DevTools protocol messages over WebSockets, in order and without ever blocking a sender.
package cdp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

// MaxFrame is the largest frame accepted, and the most that may queue up for a peer that does not read.
const MaxFrame = 128 << 20

const closeTimeout = time.Second

// Message is a command, a reply or an event.
type Message struct {
	ID        int64           `json:"id,omitempty"`
	SessionID string          `json:"sessionId,omitempty"`
	Method    string          `json:"method,omitempty"`
	Params    json.RawMessage `json:"params,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     *Error          `json:"error,omitempty"`
}

// encode returns m as one line. Its parameters and result, which may be large, are JSON already and are not parsed again.
func (m Message) encode() []byte {
	key, payload := `,"params":`, m.Params
	if m.Result != nil {
		key, payload = `,"result":`, m.Result
	}
	if len(payload) == 0 || bytes.IndexByte(payload, '\n') >= 0 {
		return Encode(m)
	}
	m.Params, m.Result = nil, nil
	head := Encode(m)
	return slices.Concat(head[:len(head)-1], []byte(key), payload, []byte("}"))
}

// Error is a protocol error.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Object is a JSON object under construction.
type Object = map[string]any

// Encode returns v as JSON; nil gives an empty object. It is for values that always encode.
func Encode(v any) json.RawMessage {
	if raw, ok := v.(json.RawMessage); ok && len(raw) > 0 {
		return raw
	}
	data, err := json.Marshal(v)
	if err != nil || string(data) == "null" {
		return json.RawMessage("{}")
	}
	return data
}

// Socket is one end of a connection.
type Socket struct {
	ws    *websocket.Conn
	lines bool
	wake  chan struct{}
	done  chan struct{}

	mu     sync.Mutex
	queue  [][]byte
	queued int
	err    error
}

// NewSocket takes over ws. With lines, a frame holds many messages, one a line.
func NewSocket(ws *websocket.Conn, lines bool) *Socket {
	ws.SetReadLimit(MaxFrame)
	s := &Socket{ws: ws, lines: lines, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go s.write()
	return s
}

// Send queues m.
func (s *Socket) Send(m *Message) {
	data := m.encode()
	s.mu.Lock()
	stalled := s.queued > MaxFrame
	if s.err == nil {
		s.queue = append(s.queue, data)
		s.queued += len(data)
	}
	s.mu.Unlock()
	if stalled {
		s.Close(fmt.Errorf("the peer left more than %d MB unread", MaxFrame>>20))
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Socket) write() {
	defer s.ws.Close()
	for {
		select {
		case <-s.wake:
			s.flush()
		case <-s.done:
			s.flush()
			reason := fmt.Sprintf("%.100s", s.Err())
			_ = s.ws.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, reason))
			return
		}
	}
}

func (s *Socket) flush() {
	s.mu.Lock()
	frames := s.queue
	s.queue, s.queued = nil, 0
	s.mu.Unlock()
	if s.lines && len(frames) > 1 {
		frames = [][]byte{bytes.Join(frames, []byte("\n"))}
	}
	for _, frame := range frames {
		if err := s.ws.WriteMessage(websocket.TextMessage, frame); err != nil {
			s.Close(err)
			return
		}
	}
}

// Receive hands each message to handle, in order, until the socket closes. It returns why.
func (s *Socket) Receive(handle func(*Message)) error {
	for s.Err() == nil {
		_, frame, err := s.ws.ReadMessage()
		if errors.Is(err, websocket.ErrReadLimit) {
			err = fmt.Errorf("a frame is over the limit of %d MB", MaxFrame>>20)
		}
		if err != nil {
			s.Close(err)
			break
		}
		parts := [][]byte{frame}
		if s.lines {
			parts = bytes.Split(frame, []byte("\n"))
		}
		for _, part := range parts {
			m := new(Message)
			if err := json.Unmarshal(part, m); err != nil {
				s.Close(fmt.Errorf("a frame is not a DevTools message: %w", err))
				break
			}
			handle(m)
		}
	}
	return s.Err()
}

// Close sends what is queued, tells the peer the reason and hangs up. The first reason stays.
func (s *Socket) Close(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = reason
		_ = s.ws.NetConn().SetDeadline(time.Now().Add(closeTimeout))
		close(s.done)
	}
}

// Err is nil while the socket is open.
func (s *Socket) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}
