package cdp

import (
	"fmt"
	"sync"
)

// MaxFrame is the largest message that is passed on, and the most that may queue up for a peer that does not read.
const MaxFrame = 128 << 20

// wire carries whole messages.
type wire interface {
	read() ([][]byte, error)
	write(messages [][]byte) error
	// interrupt makes a read or write that is under way end soon.
	interrupt()
	close(reason error)
}

// Socket is one end of a connection.
type Socket struct {
	wire wire
	wake chan struct{}
	done chan struct{}

	mu     sync.Mutex
	queue  [][]byte
	queued int
	err    error
}

func newSocket(w wire) *Socket {
	s := &Socket{wire: w, wake: make(chan struct{}, 1), done: make(chan struct{})}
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
	for {
		select {
		case <-s.wake:
			s.flush()
		case <-s.done:
			s.flush()
			s.wire.close(s.Err())
			return
		}
	}
}

func (s *Socket) flush() {
	s.mu.Lock()
	messages := s.queue
	s.queue, s.queued = nil, 0
	s.mu.Unlock()
	if len(messages) == 0 {
		return
	}
	if err := s.wire.write(messages); err != nil {
		s.Close(err)
	}
}

// Receive hands each of a client's messages to handle, in order, until the socket closes. It returns why.
func (s *Socket) Receive(handle func(*Message)) error { return s.receive(parseChecked, handle) }

func (s *Socket) receive(parse func([]byte, *Message) error, handle func(*Message)) error {
	for s.Err() == nil {
		messages, err := s.wire.read()
		if err != nil {
			s.Close(err)
		}
		for _, data := range messages {
			m := new(Message)
			if err := parse(data, m); err != nil {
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
		s.wire.interrupt()
		close(s.done)
	}
}

// Err is nil while the socket is open.
func (s *Socket) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}
