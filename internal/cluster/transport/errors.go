package transport

import (
	"errors"
	"fmt"
	"slices"
)

// These errors may be wrapped, so test for them with errors.Is. One that a handler returns reaches the caller as itself.
var (
	// ErrUnreachable means that the request was certainly never delivered.
	ErrUnreachable = errors.New("the node is unreachable")
	// ErrTimeout means that no reply came, in time or before the connection was lost. The request may have run.
	ErrTimeout = errors.New("the node did not reply")
	// ErrOverloaded means that the request was not run, because too many others were waiting.
	ErrOverloaded = errors.New("the node is overloaded")
	// ErrBanished means that the caller is no longer a member.
	ErrBanished = errors.New("the node was removed from the cluster")
)

var (
	errBroken       = fmt.Errorf("%w before the connection was lost", ErrTimeout)
	errDropped      = fmt.Errorf("%w: its connection was closed", ErrUnreachable)
	errClosed       = fmt.Errorf("%w: this node is shutting down", ErrUnreachable)
	errReplyDropped = errors.New("the reply was dropped, because too many others were waiting to be sent")
	errTooLarge     = errors.New("the message is too large to send between nodes")
	errDamaged      = errors.New("a message between nodes is damaged")
)

// StaleError refuses a request that was made under metadata which no longer holds.
type StaleError struct {
	// Epoch is the one that the caller must reach before it tries again.
	Epoch uint64
}

func (e *StaleError) Error() string {
	return fmt.Sprintf("the request was made before epoch %d", e.Epoch)
}

// sentinels are sent as their index: add to the end.
var sentinels = [...]error{nil, ErrUnreachable, ErrTimeout, ErrOverloaded, ErrBanished}

// remoteError is the text of another node's error, and the sentinel that it wrapped, if any.
type remoteError struct {
	text     string
	sentinel error
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.sentinel }

// replyFrame returns the frame that carries a handler's result.
func replyFrame(id uint64, body []byte, err error) frame {
	if err == nil && len(body) > maxBody {
		err = errTooLarge
	}
	if err == nil {
		return frame{kind: kindReply, id: id, body: body}
	}
	if stale, ok := errors.AsType[*StaleError](err); ok {
		return frame{kind: kindStale, id: id, epoch: stale.Epoch}
	}
	code := max(0, slices.IndexFunc(sentinels[:], func(sentinel error) bool { return errors.Is(err, sentinel) }))
	return frame{kind: kindFailure, id: id, body: append([]byte{byte(code)}, err.Error()...)}
}

// result undoes replyFrame.
func (f *frame) result() ([]byte, error) {
	switch {
	case f.kind == kindReply:
		return f.body, nil
	case f.kind == kindStale:
		return nil, &StaleError{Epoch: f.epoch}
	case len(f.body) == 0 || int(f.body[0]) >= len(sentinels):
		return nil, errDamaged
	}
	sentinel, text := sentinels[f.body[0]], string(f.body[1:])
	if sentinel != nil && sentinel.Error() == text {
		return nil, sentinel
	}
	return nil, &remoteError{text, sentinel}
}
