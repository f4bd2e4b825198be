package protocol

import (
	"bytes"
	"testing"
)

func TestSendWritesWhatAppendMakes(t *testing.T) {
	for _, framing := range []Framing{{V4, LZ4}, {V4, Snappy}, {V5, ""}, {V5, LZ4}} {
		for _, size := range []int{100, maxPayloadSize, maxPayloadSize + 1, 3 * maxPayloadSize} {
			envelope := make([]byte, size)
			for i := range envelope {
				envelope[i] = byte(i * i >> 7)
			}
			setBodyLength(envelope, size-headerSize)
			var sent []byte
			err := framing.Send(make([]byte, 0, framing.ScratchSize(size)), envelope, func(part []byte) error {
				sent = append(sent, part...)
				return nil
			})
			if err != nil || !bytes.Equal(sent, framing.Append(nil, envelope)) {
				t.Errorf("%v: %d bytes were sent differently (error %v)", framing, size, err)
			}
		}
	}
}
