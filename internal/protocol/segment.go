package protocol

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync"
)

const (
	lengthBits     = 17
	maxPayloadSize = 1<<lengthBits - 1
	crc24Size      = 3
	crc32Size      = 4
)

type segmentBuffer [maxPayloadSize + crc32Size]byte

var segmentBuffers = sync.Pool{New: func() any { return new(segmentBuffer) }}

func headerChecksum(header []byte) uint32 {
	const start, polynomial = 0x875060, 0x1974F0B
	crc := uint32(start)
	for _, b := range header {
		crc ^= uint32(b) << 16
		for range 8 {
			crc = crc<<1 ^ crc>>23*polynomial
		}
	}
	return crc
}

func payloadChecksum(payload []byte) uint32 {
	// The protocol checksums the bytes FA 2D 55 CA first. This is their CRC32.
	const start = 0x44777ED3
	return crc32.Update(start, crc32.IEEETable, payload)
}

// segmentHeader returns the size in bytes of a segment's header, and its self-contained bit.
func segmentHeader(compression Compression) (size int, selfContained uint64) {
	if compression == LZ4 {
		return 5, 1 << (2 * lengthBits)
	}
	return 3, 1 << lengthBits
}

func littleEndian(data []byte) uint64 {
	var word [8]byte
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

// segmentReader yields the payloads of segments, each once its checksums have passed.
type segmentReader struct {
	source      io.Reader
	compression Compression
	permits     Permits

	header        [5 + crc24Size]byte
	buffer        *segmentBuffer // borrowed until the next segment is awaited
	small         *smallSegment  // or else this
	unread        []byte
	selfContained bool
}

func (s *segmentReader) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		if err := s.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *segmentReader) next() error {
	s.release()
	size, selfContained := segmentHeader(s.compression)
	header := s.header[:size+crc24Size]
	if _, err := io.ReadFull(s.source, header); err != nil {
		return err
	}
	if sent, computed := uint32(littleEndian(header[size:])), headerChecksum(header[:size]); sent != computed {
		return fatal("Unrecoverable CRC mismatch detected in frame header. Read %d, Computed %d", sent, computed)
	}
	bits := littleEndian(header[:size])
	s.selfContained = bits&selfContained != 0

	length, plainLength := bits&maxPayloadSize, uint64(0)
	if s.compression == LZ4 {
		plainLength = bits >> lengthBits & maxPayloadSize
	}
	buffer, err := s.borrow(max(length, plainLength))
	if err != nil {
		return err
	}
	if _, err := io.ReadFull(s.source, buffer[:length+crc32Size]); err != nil {
		return err
	}
	payload := buffer[:length]
	if sent, computed := binary.LittleEndian.Uint32(buffer[length:]), payloadChecksum(payload); sent != computed {
		return fatal("Unrecoverable CRC mismatch detected in frame body. Read %d, Computed %d", sent, computed)
	}
	if plainLength > 0 {
		if payload, err = s.decompress(payload, plainLength); err != nil {
			return &FatalError{err}
		}
	}
	s.unread = payload
	return nil
}

func appendSegment(dst, payload []byte, compression Compression, selfContained bool) []byte {
	size, selfContainedBit := segmentHeader(compression)
	var header [8]byte
	start := len(dst)
	dst = append(dst, header[:size+crc24Size]...)

	var bits uint64
	var compressed bool
	if compression == LZ4 {
		dst, compressed = LZ4.appendBlock(dst, payload)
	}
	if compressed {
		bits = uint64(len(payload)) << lengthBits
	} else {
		dst = append(dst, payload...)
	}
	stored := dst[start+size+crc24Size:]
	bits |= uint64(len(stored))
	if selfContained {
		bits |= selfContainedBit
	}
	binary.LittleEndian.PutUint64(header[:], bits)
	binary.LittleEndian.PutUint64(header[:], bits|uint64(headerChecksum(header[:size]))<<(8*size))
	copy(dst[start:], header[:size+crc24Size])
	return binary.LittleEndian.AppendUint32(dst, payloadChecksum(stored))
}
