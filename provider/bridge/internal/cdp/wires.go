package cdp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gorilla/websocket"

	"github.com/loaner/loaner/provider/internal/timeout"
)

// FromClient takes over a client's WebSocket.
func FromClient(ws *websocket.Conn) *Socket {
	ws.SetReadLimit(MaxFrame)
	return newSocket(webSocket{Conn: ws})
}

// ToBrowser takes over a browser's WebSocket. With lines, a frame holds many messages, one a line.
// A page decides how long a browser's messages are, so their length never ends the connection.
func ToBrowser(ws *websocket.Conn, lines bool) *Socket {
	ws.SetReadLimit(0)
	return newSocket(webSocket{ws, lines})
}

type webSocket struct {
	*websocket.Conn
	lines bool
}

func (w webSocket) read() ([][]byte, error) {
	_, frame, err := w.ReadMessage()
	switch {
	case errors.Is(err, websocket.ErrReadLimit):
		return nil, fmt.Errorf("a frame is over the limit of %d MB", MaxFrame>>20)
	case err != nil:
		return nil, err
	case w.lines:
		return bytes.Split(frame, []byte("\n")), nil
	}
	return [][]byte{frame}, nil
}

func (w webSocket) write(messages [][]byte) error {
	if w.lines && len(messages) > 1 {
		messages = [][]byte{bytes.Join(messages, []byte("\n"))}
	}
	for _, frame := range messages {
		if err := w.WriteMessage(websocket.TextMessage, frame); err != nil {
			return err
		}
	}
	return nil
}

func (w webSocket) interrupt() { _ = w.NetConn().SetDeadline(time.Now().Add(timeout.HangUp)) }

func (w webSocket) close(reason error) {
	last := websocket.FormatCloseMessage(websocket.CloseNormalClosure, fmt.Sprintf("%.100s", reason))
	_ = w.WriteMessage(websocket.CloseMessage, last)
	_ = w.Close()
}

// ToPipe takes over a browser's debugging pipe, on which a zero byte ends each message.
func ToPipe(ends io.ReadWriteCloser) *Socket {
	return newSocket(pipe{ends, bufio.NewReaderSize(ends, 64<<10)})
}

type pipe struct {
	io.WriteCloser
	reader *bufio.Reader
}

func (p pipe) read() ([][]byte, error) {
	message, err := p.reader.ReadBytes(0)
	if err != nil {
		return nil, err
	}
	return [][]byte{message[:len(message)-1]}, nil
}

func (p pipe) write(messages [][]byte) error {
	_, err := p.Write(bytes.Join(append(messages, nil), []byte{0}))
	return err
}

func (p pipe) interrupt() { go p.Close() }

func (pipe) close(error) {}
