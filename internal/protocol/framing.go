package protocol

import "slices"

// Framing is how a connection's envelopes travel. The zero value, which holds
// until STARTUP has been answered, leaves them bare.
type Framing struct {
	Version     Version
	Compression Compression
}

// IsBare reports whether envelopes travel as they are, so that Append would only copy them.
func (f Framing) IsBare() bool { return f.Version < V5 && f.Compression == "" }

func (f Framing) compressesBodies() bool { return f.Version < V5 && f.Compression != "" }

// Append appends a run of whole envelopes as they must be sent.
func (f Framing) Append(dst, envelopes []byte) []byte {
	if f.IsBare() {
		return append(dst, envelopes...)
	}
	for len(envelopes) > 0 {
		size := envelopeSize(envelopes)
		switch {
		case f.compressesBodies():
			dst = f.Compression.appendEnvelope(dst, envelopes[:size])
		case size > maxPayloadSize:
			for part := range slices.Chunk(envelopes[:size], maxPayloadSize) {
				dst = appendSegment(dst, part, f.Compression, false)
			}
		default:
			for size < len(envelopes) && size+envelopeSize(envelopes[size:]) <= maxPayloadSize {
				size += envelopeSize(envelopes[size:])
			}
			dst = appendSegment(dst, envelopes[:size], f.Compression, true)
		}
		envelopes = envelopes[size:]
	}
	return dst
}

func envelopeSize(data []byte) int { return headerSize + bodyLength(data) }
